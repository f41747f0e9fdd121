// The official TypeScript client. Arguments: the SDK's package folder, then a URL or a command.
import { createRequire } from "node:module";

const [folder, target, ...args] = process.argv.slice(2);
const sdk = (path) => createRequire(`${folder}/`)(`@modelcontextprotocol/sdk/${path}.js`);
const headers = { authorization: `Bearer ${process.env.TOKEN}` };
const transport = target.startsWith("http")
  ? new (sdk("client/streamableHttp").StreamableHTTPClientTransport)(new URL(target), { requestInit: { headers } })
  : new (sdk("client/stdio").StdioClientTransport)({ command: target, args, env: process.env });
const client = new (sdk("client/index").Client)({ name: "test", version: "1" }, { capabilities: { elicitation: {} } });
client.setRequestHandler(sdk("types").ElicitRequestSchema, () => ({ action: "accept", content: {} }));
await client.connect(transport);

const steps = [];
const call = (name, input, options) => client.callTool({ name, arguments: input }, undefined, options);
const { tools } = await client.listTools();
const { resources } = await client.listResources();
await call("everything__trigger-long-running-operation", { duration: 0.3, steps: 3 }, { onprogress: (it) => steps.push(it.progress) });
const seen = {
  tools: tools.map((tool) => tool.name),
  structured: (await call("everything__get-structured-content", { location: "Chicago" })).structuredContent,
  approved: !(await call("memory__create_entities", { entities: [] })).isError,
  resource: (await client.readResource({ uri: resources[0].uri })).contents[0].text.length > 0,
  prompt: (await client.getPrompt({ name: "everything__simple-prompt" })).messages.length,
  step: steps[0],
};
console.log(JSON.stringify(seen));
await client.close();
