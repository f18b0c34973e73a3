// The shop's tools, for either version of the TypeScript SDK. shop_test.go describes them.
import { z } from 'zod';

import { record } from './harness.js';

/** @typedef {{content: {type: 'text', text: string}[]}} Result */

/** @type {(text: string) => Result} */
const reply = (text) => ({ content: [{ type: 'text', text }] });

/**
 * @template {import('@modelcontextprotocol/server').McpServer | import('@modelcontextprotocol/sdk/server/mcp.js').McpServer} Server
 * @param {Server} server
 * @returns {Server}
 */
export function stock(server) {
  const nothing = { inputSchema: z.strictObject({}) };
  const keyed = { inputSchema: z.strictObject({ idempotency_key: z.string() }) };

  server.registerTool('order', { inputSchema: z.strictObject({ quantity: z.int() }) }, ({ quantity }) => {
    record('order');
    if (quantity > 10) throw new Error('OUT_OF_RANGE: order at most 10');
    return reply('ordered');
  });
  server.registerTool('charge', keyed, ({ idempotency_key }) => {
    if (record('charge', idempotency_key) === 1) throw new Error('wait_busy: the till is in use');
    return reply('charged');
  });
  server.registerTool('buggy', nothing, (args) => {
    record('buggy');
    return reply(args.customer.name);
  });
  server.registerTool('leaky', nothing, () => {
    record('leaky');
    throw new Error(process.env.LEAKY_MESSAGE);
  });
  server.registerTool('slow', nothing, () => {
    record('slow');
    return new Promise(() => {});
  });
  server.registerTool('die', nothing, () => {
    record('die');
    process.exit(1);
  });
  server.registerTool('die_once', keyed, ({ idempotency_key }) => {
    if (record('die_once', idempotency_key) === 1) process.exit(1);
    return reply('survived');
  });
  server.registerResource('hours', 'shop://hours', {}, (uri) => ({ contents: [{ uri: uri.href, text: '9 to 5' }] }));
  return server;
}
