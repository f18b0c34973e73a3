// The shop on version 2 of the TypeScript SDK. The argument is "stdio" or "http".
import { getRequestListener } from '@hono/node-server';
import { createMcpHandler, McpServer } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';

import { listen } from './harness.js';
import { stock } from './shop.js';

/** @type {() => McpServer} */
const newShop = () => stock(new McpServer({ name: 'shop', version: '1' }));

if (process.argv[2] === 'stdio') {
  serveStdio(newShop);
} else {
  const handler = createMcpHandler(newShop);
  listen(getRequestListener((request) => handler.fetch(request)));
}
