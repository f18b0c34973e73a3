// Preloaded into each server, this sends its requests to the mock, as most vendors' addresses are fixed.
const http = require("node:http");
const https = require("node:https");

const { hostname, port } = new URL(process.env.MOCK);

function pathOf(address) {
  const { pathname, search } = new URL(address);
  return pathname + search;
}

https.request = (...args) => {
  const callback = args.find((arg) => typeof arg === "function");
  const { method, path, headers } = args.find((arg) => arg.method) ?? {};
  return http.request({ hostname, port, method, path: path ?? pathOf(args[0]), headers }, callback);
};
require("node:module").syncBuiltinESMExports();

const { fetch } = globalThis;
globalThis.fetch = (input, init) => {
  const address = process.env.MOCK + pathOf(input.url ?? input);
  return fetch(input instanceof Request ? new Request(address, input) : address, init);
};
