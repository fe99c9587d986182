import { readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { Agent, runCalls } from 'volley';
import { readMcpConfig } from 'volley/mcp';
import { scriptedModel } from 'volley/testing';
import {
  callsOf,
  connect,
  editScene,
  filesystem,
  officialClient,
  proxied,
} from './support/servers.ts';
import { gate } from '../support/gate.ts';

const asCalls = (edits: object[]) =>
  callsOf(...edits.map((edit): [string, object] => ['fs__edit_file', edit]));
const editFile = (args: Record<string, unknown>) => ({ name: 'edit_file', arguments: args });

describe('20 parallel edits of one file on the official filesystem server', () => {
  it('all report success without Volley, and some are lost', async () => {
    const scene = editScene();
    const client = await officialClient(filesystem(scene.folder));
    const results = await Promise.all(scene.edits().map((edit) => client.callTool(editFile(edit))));
    expect(results.filter(({ isError }) => isError)).toEqual([]);
    expect(scene.survivors()).toBeLessThan(20);
  });

  it('survive in an agent, with no rules at all', async () => {
    const scene = editScene();
    const { tools } = await connect({ fs: filesystem(scene.folder) });
    const model = scriptedModel([asCalls(scene.edits()), 'Done.']);
    await new Agent({ name: 'editor', model, tools }).run('Close every item.');
    expect(scene.survivors()).toBe(20);
  });

  it('survive when each comes from a conversation of its own', async () => {
    const scene = editScene();
    const { tools } = await connect({ fs: filesystem(scene.folder) });
    await Promise.all(scene.edits().map((edit) => runCalls(tools(), asCalls([edit]))));
    expect(scene.survivors()).toBe(20);
  });

  it('survive in any spelling, while an edit of another file is under way', async () => {
    const scene = editScene();
    symlinkSync(scene.notes, join(scene.folder, 'link.txt'));
    const config = join(scene.folder, 'mcp.json');
    const volley = { key: 'file:{path}', root: scene.folder };
    const fs = { ...filesystem(scene.folder), volley };
    writeFileSync(config, JSON.stringify({ mcpServers: { fs } }));
    const { tools } = await connect(await readMcpConfig(config));

    const edits = scene.edits(scene.notes, 'notes.txt', './notes.txt', 'link.txt');
    const last = gate();
    const running = runCalls(tools(), asCalls([scene.slowEdit, ...edits]), {
      onEvent: (event) => event.type === 'call-end' && event.id === 'c20' && last.open(),
    });
    await last.opened;
    expect(scene.survivors()).toBe(20);
    scene.release();
    expect((await running).filter(({ status }) => status !== 'ok')).toEqual([]);
    expect(readFileSync(scene.slow, 'utf8')).toBe('slow: done\n');
  });

  it('survive through the proxy, with no flags at all', async () => {
    const scene = editScene();
    const client = await officialClient(proxied(filesystem(scene.folder)));
    await Promise.all(scene.edits().map((edit) => client.callTool(editFile(edit))));
    expect(scene.survivors()).toBe(20);
  });

  it('survive through the proxy, while an edit of another file is under way', async () => {
    const scene = editScene();
    const flags = ['--key', 'file:{path}', '--root', scene.folder];
    const client = await officialClient(proxied(filesystem(scene.folder), ...flags));
    await client.listTools();

    const slow = client.callTool(editFile(scene.slowEdit));
    const edits = scene.edits(scene.notes, 'notes.txt').map((e) => client.callTool(editFile(e)));
    const read = client.callTool({ name: 'read_text_file', arguments: { path: scene.notes } });
    await Promise.all(edits);
    expect(scene.survivors()).toBe(20);
    expect(JSON.stringify(await read)).not.toContain('open');
    scene.release();
    expect((await slow).isError).toBeFalsy();
    expect(readFileSync(scene.slow, 'utf8')).toBe('slow: done\n');
  });
});
