// HTTP requests overlap, each with a timeout. One that fails is tried again.
import { Agent, tool } from 'volley';
import { z } from 'zod';
import { logCalls } from './support/log-calls.ts';
import { scripted, toolCall } from './support/script.ts';
import { weatherServer } from './support/weather-server.ts';

const server = await weatherServer();

const weather = tool({
  name: 'weather',
  description: 'Get the temperature in one city.',
  input: z.object({ city: z.string() }),
  // It may start while the model is still writing the next call, and is safe to repeat.
  readOnly: true,
  timeoutMs: 10_000,
  retry: { attempts: 3 },
  execute: async ({ city }, { signal }) => {
    const response = await fetch(`${server.url}/?city=${encodeURIComponent(city)}`, { signal });
    if (response.status === 404) return `${city}: unknown`;
    if (!response.ok) throw new Error(`The weather service answered ${response.status}.`);
    const { celsius } = (await response.json()) as { celsius: number };
    return `${city}: ${celsius} °C`;
  },
});

const cities = ['Oslo', 'Cairo', 'São Paulo', 'Atlantis'];
const agent = new Agent({
  name: 'forecaster',
  model: scripted(
    cities.map((city) => toolCall('weather', { city })),
    ({ results }) => results.join(', '),
  ),
  tools: [weather],
});

try {
  const { text } = await agent.run(`How warm is it in ${cities.join(', ')}?`, {
    onEvent: logCalls(),
  });
  console.log(text);
} finally {
  server.close();
}
