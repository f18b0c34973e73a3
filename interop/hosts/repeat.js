// A TypeScript client that repeats a keyed call, then changes it. Its argument is a URL.
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';

const client = new Client({ name: 'host', version: '1' });
await client.connect(new StreamableHTTPClientTransport(new URL(process.argv[2])));
const { tools } = await client.listTools();
console.log(Object.keys(tools[0].inputSchema.properties).join(' '));
for (const item of ['tea', 'tea', 'milk']) {
  const result = await client.callTool({ name: 'order', arguments: { item, idempotency_key: 'k' } });
  const said = result.isError ? JSON.parse(result.content[0].text).error.code : result.structuredContent.number;
  console.log(`${said}`, result._meta?.replayed ? 'replayed' : 'new');
}
await client.close();
