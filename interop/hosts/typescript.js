// A host on the TypeScript SDK. Its arguments are a URL, or a command. It prints what it saw.
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { ElicitRequestSchema } from '@modelcontextprotocol/sdk/types.js';

const [command, ...args] = process.argv.slice(2);
const client = new Client({ name: 'host', version: '1' }, { capabilities: { elicitation: {} } });
client.setRequestHandler(ElicitRequestSchema, () => ({ action: 'accept', content: { name: 'Ada' } }));
client.onerror = (error) => {
  // Closing aborts the session's stream.
  if (!String(error).includes('AbortError')) process.exitCode = 1;
};
await client.connect(
  command.startsWith('http://') ? new StreamableHTTPClientTransport(new URL(command)) : new StdioClientTransport({ command, args }),
);

const progress = [];
const onprogress = (report) => progress.push(report.progress);
const call = async (name) => (await client.callTool({ name }, undefined, { onprogress })).content[0].text;
const { tools } = await client.listTools();
const seen = { pay: await call('pay'), send: await call('send'), ask: await call('ask') };
console.log(JSON.stringify({ ...seen, progress, schemas: tools.map((tool) => tool.inputSchema) }));
await client.close();
