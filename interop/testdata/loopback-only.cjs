// Keeps the conformance suite from looking up the outside hosts that its scenarios name.
const dns = require("node:dns");

const lookup = dns.lookup;
dns.lookup = (host, ...rest) => {
  if (["localhost", "127.0.0.1", "::1"].includes(host)) return lookup(host, ...rest);
  process.nextTick(rest.at(-1), Object.assign(new Error(`${host} is not on loopback`), { code: "ENOTFOUND" }));
};
