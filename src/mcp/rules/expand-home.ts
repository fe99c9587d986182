import { homedir } from 'node:os';

/** No shell stands between a host's config and us to do it. */
export const expandHome = (path: string): string => path.replace(/^~(?=$|[/\\])/, homedir);
