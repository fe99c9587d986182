import { z } from 'zod';

/** A `Job`, in this package's own copy of zod. */
export const job = z.object({ tag: z.string(), size: z.number() });
