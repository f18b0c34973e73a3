#!/usr/bin/env node
// Runs the program for this system in the launcher's place: same streams, signals and exit code.
"use strict";
const { spawn } = require("node:child_process");
const { constants } = require("node:os");
const path = require("node:path");

const isWindows = process.platform === "win32";
const target = `${isWindows ? "windows" : process.platform}_${process.arch === "x64" ? "amd64" : process.arch}`;
const program = path.join(__dirname, "programs", target, isWindows ? "mcpretry.exe" : "mcpretry");

const child = spawn(program, process.argv.slice(2), { stdio: "inherit" });
child.on("error", (error) => {
  console.error(`mcpretry: cannot start the program for ${target}: ${error.code}`);
  process.exit(1);
});
child.on("exit", (code, signal) => process.exit(code ?? 128 + constants.signals[signal]));

// The program must end by itself, since it still has to say which calls are in doubt. On Windows
// it hears the console's signals too, and kill would end it at once.
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
  process.on(signal, () => isWindows || child.kill(signal));
}
