// The shop on version 1 of the TypeScript SDK. The argument is "stdio" or "http".
import { randomUUID } from 'node:crypto';

import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';

import { listen } from './harness.js';
import { stock } from './shop.js';

/** @type {() => McpServer} */
const newShop = () => stock(new McpServer({ name: 'shop', version: '1' }));

/** @type {Map<string, StreamableHTTPServerTransport>} */
const sessions = new Map();

/** @returns {Promise<StreamableHTTPServerTransport>} */
async function newSession() {
  const transport = new StreamableHTTPServerTransport({
    sessionIdGenerator: randomUUID,
    onsessioninitialized: (id) => void sessions.set(id, transport),
  });
  await newShop().connect(transport);
  return transport;
}

if (process.argv[2] === 'stdio') {
  await newShop().connect(new StdioServerTransport());
} else {
  listen(async (request, response) => {
    // An unknown session goes to a new transport, so that the denial is the SDK's own.
    const transport = sessions.get(request.headers['mcp-session-id']) ?? (await newSession());
    await transport.handleRequest(request, response);
  });
}
