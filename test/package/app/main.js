import agent, { server } from './agent.js';

const { text, calls } = await agent.run('Go');
console.log(JSON.stringify({ text, calls }));
await server.close();
