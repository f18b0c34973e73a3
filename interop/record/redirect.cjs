// Preloaded into a server whose vendor's address is fixed, this sends its requests to the mock.
const http = require("node:http");
const https = require("node:https");

const { hostname, port } = new URL(process.env.MOCK);

https.request = (...args) => {
  const callback = args.find((arg) => typeof arg === "function");
  const { method, path, headers } = args.find((arg) => arg.method) ?? {};
  return http.request({ hostname, port, method, path, headers }, callback);
};
require("node:module").syncBuiltinESMExports();
