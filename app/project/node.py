"""A Node project's commands, by its package.json and its lock file."""

from pathlib import Path

from app.project.files import nearest, table_in, text_of
from app.project.recipe import Recipe

LOCK_FILES = {
    "package-lock.json": "npm",
    "npm-shrinkwrap.json": "npm",
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
}
INSTALLS = {
    "npm": "npm ci",
    "pnpm": "pnpm install --frozen-lockfile",
    "yarn": "yarn install --frozen-lockfile",
}
NPMS_PLACEHOLDER = "no test specified"


def node_recipe(folder: Path) -> Recipe:
    if not (manifest := table_in(folder / "package.json")):
        return Recipe()
    locks = {LOCK_FILES[each.name]: each for each in nearest(folder, *LOCK_FILES)}
    named = str(manifest.get("packageManager", "")).partition("@")[0]
    if named not in INSTALLS and len(locks) > 1:
        names = " and ".join(each.name for each in locks.values())
        return Recipe(unclear=f"{names} leave open which package manager it uses")
    manager = named if named in INSTALLS else next(iter(locks), "npm")
    script = str(table_in(folder / "package.json", "scripts").get("test", "")).strip()
    test = f"{manager} test" if script and NPMS_PLACEHOLDER not in script else None
    if manager == "yarn" and manager in locks and "\n__metadata:" in text_of(locks[manager]):
        return Recipe(test, "yarn install --immutable")
    if manager in locks:
        return Recipe(test, INSTALLS[manager])
    needs_packages = manifest.keys() & {"dependencies", "devDependencies", "workspaces"}
    install = "npm install --no-package-lock" if manager == "npm" else f"{manager} install"
    return Recipe(test, install if needs_packages else None)
