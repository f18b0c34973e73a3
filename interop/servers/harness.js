// What the Go tests give a JavaScript server: a ledger and a listening socket.
import { appendFileSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';

/**
 * Notes that a tool's handler ran. The ledger is a file, so it outlives a crash.
 * @param {string} tool
 * @param {string} [key]
 * @returns {number} how often the tool has now run under that key
 */
export function record(tool, key = '') {
  const line = `${tool} ${key}`;
  appendFileSync(process.env.LEDGER, `${line}\n`);
  return readFileSync(process.env.LEDGER, 'utf8').split('\n').filter((other) => other === line).length;
}

/**
 * Serves HTTP on the loopback socket that the test passed as descriptor 3.
 * @param {import('node:http').RequestListener} listener
 * @returns {void}
 */
export function listen(listener) {
  createServer(listener).listen({ fd: 3 });
}
