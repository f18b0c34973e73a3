// A server on version 1 of the TypeScript SDK that announces an update to each subscribed
// resource twenty times a second. The argument is "stdio" or "http".
import { randomUUID } from 'node:crypto';

import { Server } from '@modelcontextprotocol/sdk/server/index.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { SetLevelRequestSchema, SubscribeRequestSchema } from '@modelcontextprotocol/sdk/types.js';

import { listen } from './harness.js';

/** @returns {Server} */
function newTicker() {
  const server = new Server({ name: 'ticker', version: '1' }, { capabilities: { resources: { subscribe: true }, logging: {} } });
  let level = 'unset';
  server.setRequestHandler(SetLevelRequestSchema, ({ params }) => {
    level = params.level;
    return {};
  });
  server.setRequestHandler(SubscribeRequestSchema, ({ params }) => {
    // Each update says which process sent it, and what that has been told.
    const update = () => server.sendResourceUpdated({ uri: params.uri, _meta: { pid: process.pid, level } }).catch(() => {});
    setInterval(update, 50).unref();
    return {};
  });
  return server;
}

/** @type {Map<string, StreamableHTTPServerTransport>} */
const sessions = new Map();

if (process.argv[2] === 'stdio') {
  await newTicker().connect(new StdioServerTransport());
} else {
  listen(async (request, response) => {
    let transport = sessions.get(request.headers['mcp-session-id']);
    if (!transport) {
      transport = new StreamableHTTPServerTransport({
        sessionIdGenerator: randomUUID,
        onsessioninitialized: (id) => void sessions.set(id, transport),
      });
      await newTicker().connect(transport);
    }
    await transport.handleRequest(request, response);
  });
}
