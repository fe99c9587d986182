import { play } from '../../crash/scene.ts';
import { scene } from './member.ts';

process.on('message', async () => {
  const { text, messages } = await play(scene);
  process.send!({ text, messages });
});
process.on('disconnect', () => process.exit());
process.send!('ready');
