// An AdCP seller over HTTP, with the SDK's own validation and idempotency store.
// It books each media buy with the ad server at AD_SERVER, which the test plays
// and which answers with the ID as JSON.
import {
  adcpError,
  createAdcpServer,
  createIdempotencyStore,
  InMemoryStateStore,
  memoryBackend,
} from '@adcp/sdk/server/legacy/v5';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { z } from 'zod';

import { listen } from './harness.js';

const minimumBudget = 500;
// A buy of this much needs approval, so it is answered with a task.
const largeBudget = 100_000;
const tasks = new Map();
const idempotency = process.env.IDEMPOTENCY ?? createIdempotencyStore({ backend: memoryBackend(), ttlSeconds: 3600 });

/**
 * @param {import('@adcp/sdk').CreateMediaBuyRequest} request
 * @returns {Promise<object>}
 */
async function createMediaBuy(request) {
  if (request.packages.some(({ budget }) => budget < minimumBudget)) {
    return adcpError('BUDGET_TOO_LOW', { message: `The minimum is ${minimumBudget}.`, field: 'packages[0].budget' });
  }
  const booking = await fetch(process.env.AD_SERVER, { method: 'POST' });
  const buy = { media_buy_id: await booking.json(), packages: [] };
  if (request.packages.every(({ budget }) => budget < largeBudget)) {
    return buy;
  }
  const task_id = `task-${tasks.size + 1}`;
  tasks.set(task_id, buy);
  return { content: [], structuredContent: { status: 'submitted', task_id } };
}

// This part of the SDK has no status tool. The name is the one that its newer part gives it.
const tasks_get = {
  inputSchema: { task_id: z.string() },
  handler: ({ task_id }) => ({ content: [], structuredContent: { task_id, status: 'completed', result: tasks.get(task_id) } }),
};

// The SDK's serve() does the same for each request, but listens on every interface.
listen(async (request, response) => {
  const seller = createAdcpServer({
    name: 'seller',
    version: '1',
    idempotency,
    stateStore: new InMemoryStateStore(),
    resolveSessionKey: () => 'the-only-buyer',
    mediaBuy: { createMediaBuy },
    customTools: { tasks_get },
  });
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
  await seller.connect(transport);
  await transport.handleRequest(request, response);
  await seller.close();
});
