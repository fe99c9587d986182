import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, vi } from 'vitest';
import { fileKey } from '../../src/node/index.ts';
import { scratch } from './scratch.ts';

// Mounting a volume takes privileges, so look-ups below a folder named `volume` ignore case here.
vi.mock('node:fs', async (original) => {
  const fs = await original<typeof import('node:fs')>();
  const fold = (path: string) => path.replace(/(?<=\/volume\/).*/, (rest) => rest.toLowerCase());
  return { ...fs, lstatSync: (path: string, options: never) => fs.lstatSync(fold(path), options) };
});

it('gives one key to all cases and accent forms on a volume that ignores them', () => {
  const cwd = join(scratch(), 'volume');
  mkdirSync(join(cwd, 'empty'), { recursive: true });
  writeFileSync(join(cwd, 'readme.md'), '');
  const same = (a: string, b: string) => fileKey(a, { cwd }) === fileKey(b, { cwd });
  expect(same('README.md', 'readme.md')).toBe(true);
  expect(same('empty/New/File', 'EMPTY/new/file')).toBe(true);
  expect(same('CAF\u00c9', 'cafe\u0301')).toBe(true);
  expect(same('a', 'B')).toBe(false);
});

it('tells cases apart exactly where the real file system does', () => {
  const cwd = scratch();
  writeFileSync(join(cwd, 'Makefile'), '');
  const ignored = existsSync(join(cwd, 'makefile'));
  expect(fileKey('Makefile', { cwd }) === fileKey('makefile', { cwd })).toBe(ignored);
  expect(fileKey('new/File', { cwd }) === fileKey('new/file', { cwd })).toBe(ignored);
});
