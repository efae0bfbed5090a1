// Runs one program under sandbox-runtime. Its own command line would hide why a program was killed.
// Arguments: the library's path, a file of settings, and a descriptor that holds the script to run.
import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { constants } from "node:os";
import { pathToFileURL } from "node:url";

const [library, settings, script] = process.argv.slice(2);
const READ_AND_RUN = `IFS= read -rd '' script <&3; exec 3<&-; eval "$script"`;

try {
  const { SandboxManager } = await import(pathToFileURL(library));
  await SandboxManager.initialize(JSON.parse(readFileSync(settings, "utf8")));
  const { argv } = await SandboxManager.wrapWithSandboxArgv(READ_AND_RUN);
  spawn(argv[0], argv.slice(1), { stdio: [0, 1, 2, Number(script)] }).on("exit", (code, signal) =>
    process.exit(code ?? 128 + constants.signals[signal]),
  );
} catch (error) {
  console.error(`sandbox-runtime: ${error.message}`);
  process.exit(1);
}
