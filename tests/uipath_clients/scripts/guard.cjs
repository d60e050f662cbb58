// Lets a script reach only ALLOWED_ADDRESS: `node --require ./guard.cjs SCRIPT`.
const dgram = require("node:dgram");
const dns = require("node:dns");
const fs = require("node:fs");
const net = require("node:net");

function stop(what) {
  // An exception could be caught, and the test would pass.
  fs.writeSync(2, `Guard: ${what}\n`);
  process.exit(97);
}

const connect = net.Socket.prototype.connect;
net.Socket.prototype.connect = function (...given) {
  const [options] = Array.isArray(given[0]) ? given[0] : given;
  const address = options.path || `${options.host}:${options.port}`;
  if (address !== process.env.ALLOWED_ADDRESS) stop(`connect ${address}`);
  return connect.apply(this, given);
};

// The allowed address is a number, so nothing needs a lookup.
for (const owner of [dns, dns.promises, dns.Resolver.prototype, dns.promises.Resolver.prototype]) {
  for (const name of Object.getOwnPropertyNames(owner)) {
    if (/^(lookup|resolve|reverse)/.test(name)) owner[name] = (host) => stop(`${name} ${host}`);
  }
}
dgram.createSocket = () => stop("UDP");
