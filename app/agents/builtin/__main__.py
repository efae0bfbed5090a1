"""The built-in agent: an ACP program that the service starts like any other."""

import asyncio
import os

from app.loading import loading


def main() -> None:
    with loading():
        import pydantic

        pydantic.BaseModel.model_config["defer_build"] = True  # the SDKs declare far more than a run uses
        import acp

        from app.agents.builtin.server import BuiltinAgent

    asyncio.run(acp.run_agent(BuiltinAgent()))  # type: ignore[arg-type]  # it has only the methods that it offers
    os._exit(0)  # all is saved, and unloading the SDKs takes time


if __name__ == "__main__":
    main()
