import { Fleet } from 'volley/bullmq';
import { cast, type SceneOptions } from '../../crash/scene.ts';
import { pointIn } from './doom.ts';

const dir = process.env.SCENE_DIR!;
// Patient, since a loaded machine may be slow to start Redis again.
const fleet = new Fleet({ redis: process.env.REDIS_URL!, redisWaitMs: 30_000 });

/** The scene of the single-machine test, with every tool remote and the journal in Redis. */
export const scene: SceneOptions = {
  dir,
  point: pointIn(dir),
  store: fleet.store,
  place: (tools) => ({ tools: fleet.remote(tools), scheduler: fleet.scheduler }),
};

export default cast(scene);
