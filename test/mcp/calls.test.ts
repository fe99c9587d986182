import { describe, expect, it } from 'vitest';
import { Agent, type CallEvent, runCalls } from 'volley';
import { scriptedModel } from 'volley/testing';
import { gate } from '../support/gate.ts';
import { puppet, reader, text, writer } from './support/puppet.ts';
import { callsOf, connect, until } from './support/servers.ts';

describe('order', () => {
  it('never overlaps two writing calls to one server', async () => {
    const server = await puppet([writer('save')]);
    const { tools } = await connect({ s: server.launch });
    const running = runCalls(tools(), callsOf(['s__save', { n: 1 }], ['s__save', { n: 2 }]));
    (await server.call(0)).answer();
    (await server.call(1)).answer();
    const [first, second] = await running;
    expect(server.calls.map(({ params }) => params.arguments.n)).toEqual([1, 2]);
    expect(second!.startedAt).toBeGreaterThanOrEqual(first!.endedAt);
  });

  it('overlaps three calls that the user knows to be independent, and none is read-only', async () => {
    const server = await puppet([writer('render')]);
    const rules = { tools: { render: { writes: [] } } };
    const { tools } = await connect({ s: { ...server.launch, rules } });
    const running = runCalls(tools(), callsOf(['s__render'], ['s__render'], ['s__render']));
    await server.call(2);
    for (const call of server.calls) call.answer();
    expect((await running).map(({ status }) => status)).toEqual(['ok', 'ok', 'ok']);
    expect(tools()[0]!.readOnly).toBeFalsy();
  });

  it('starts a read while the response streams only on a trusted server', async () => {
    const [known, other] = [await puppet([reader('get')]), await puppet([reader('get')])];
    const { tools } = await connect({
      known: { ...known.launch, rules: { trusted: true } },
      other: other.launch,
    });
    const end = gate();
    const calls = callsOf(['other__get'], ['known__get']);
    const model = scriptedModel([{ calls, hold: end.opened }, 'Done.']);
    const running = new Agent({ name: 'a', model, tools }).run('Go.');
    (await known.call(0)).answer();
    end.open();
    (await other.call(0)).answer();
    const waits = (await running).calls.map(({ waitedFor }) => waitedFor?.kind);
    expect(waits).toEqual(['response', undefined]);
  });
});

describe('cancellation', () => {
  it('tells the server of a passed deadline, and counts the effect as unknown', async () => {
    const server = await puppet([writer('save')]);
    const { tools } = await connect({ s: { ...server.launch, rules: { timeoutMs: 20 } } });
    const [result] = await runCalls(tools(), callsOf(['s__save']));
    expect(result).toMatchObject({
      status: 'timeout',
      error: expect.stringContaining('may or may not'),
    });
    await until(() => server.cancelled.length);
    expect(server.cancelled).toEqual([server.calls[0]!.id]);
  });

  it('keeps the next write away from one that may still be running', async () => {
    const server = await puppet([writer('save')]);
    const rules = { timeoutMs: 20, settleMs: 500 };
    const { tools } = await connect({ settling: { ...server.launch, rules } });
    const calls = callsOf(['settling__save'], ['settling__save']);
    const results = await runCalls(tools(), calls, { graceMs: 1 });
    expect(results).toMatchObject([{ status: 'timeout' }, { reason: 'blocked' }]);
    await results.settled;
  });

  it('tells the server of an abort, and never sends what was waiting', async () => {
    const server = await puppet([writer('save')]);
    const { tools } = await connect({ s: { ...server.launch, rules: { settleMs: 0 } } });
    const stop = new AbortController();
    const running = runCalls(tools(), callsOf(['s__save'], ['s__save']), { signal: stop.signal });
    const { id } = await server.call(0);
    stop.abort();
    expect((await running).map(({ status }) => status)).toEqual(['interrupted', 'skipped']);
    await until(() => server.cancelled.includes(id));
    expect(server.calls).toHaveLength(1);
  });
});

describe('results', () => {
  async function answered(reply: object, tool: object = writer('t')) {
    const server = await puppet([tool]);
    const { tools } = await connect({ s: server.launch });
    const events: CallEvent[] = [];
    const onEvent = (event: CallEvent) => void events.push(event);
    const running = runCalls(tools(), callsOf(['s__t', { word: 'a' }]), { onEvent });
    const { id, params } = await server.call(0);
    const progress = { ...params._meta, progress: 1, total: 1 };
    server.send({ method: 'notifications/progress', params: progress }, { id, ...reply });
    const results = await running;
    return { result: results[0]!, shown: results.forModel[0]!, events };
  }

  it('reports progress that comes in one chunk with the result', async () => {
    const { events } = await answered({ result: text('hi') });
    expect(events.filter(({ type }) => type === 'call-progress')).toMatchObject([
      { data: { progress: 1, total: 1 } },
    ]);
  });

  it.each([
    ['isError', { result: { ...text('No such row.'), isError: true } }],
    ['a protocol error', { error: { code: -32603, message: 'No such row.' } }],
  ])('makes an error of %s', async (_, reply) => {
    const { result, shown } = await answered(reply);
    expect(result.status).toBe('error');
    expect(shown).toMatchObject({ isError: true, content: '{"error":"No such row."}' });
  });

  it("keeps the server's key out of a protocol error", async () => {
    const server = await puppet([writer('t')]);
    const { tools } = await connect({ s: { ...server.launch, env: { TOKEN: 's3cr3t-t0ken' } } });
    const running = runCalls(tools(), callsOf(['s__t']));
    const { id } = await server.call(0);
    server.send({ id, error: { code: -32001, message: 'Expired: s3cr3t-t0ken' } });
    expect((await running)[0]!.error).toBe('Expired: [hidden]');
  });

  it('makes an error of output that breaks its schema', async () => {
    const tool = writer('t', { outputSchema: { type: 'object', required: ['n'] } });
    const { result } = await answered({ result: { content: [], structuredContent: {} } }, tool);
    expect(result.status).toBe('error');
    expect(result.error).toContain('output schema');
  });

  it('describes what a model cannot take, and keeps it for the caller', async () => {
    const content = [
      { type: 'audio', mimeType: 'audio/wav', data: 'AAAA' },
      { type: 'image', mimeType: 'image/svg+xml', data: 'AAAA' },
      { type: 'resource', resource: { uri: 'note://1', text: 'Hello' } },
      { type: 'resource_link', uri: 'note://2', name: 'Two' },
    ];
    const { result, shown } = await answered({ result: { content } });
    expect(result.output).toEqual({ content });
    expect(shown.images).toBeUndefined();
    expect(JSON.parse(shown.content).result).toBe(
      '[audio/wav, 3 bytes, not shown]\n[image/svg+xml, 3 bytes, not shown]\nnote://1:\nHello\n[Two](note://2)',
    );
  });

  it('sends an image once, though the structured content repeats it', async () => {
    const content = [{ type: 'image', mimeType: 'image/png', data: 'QUJD' }];
    const { shown } = await answered({ result: { content, structuredContent: { content } } });
    expect(shown.images).toEqual([{ type: 'image', mediaType: 'image/png', data: 'QUJD' }]);
    expect(shown.content).not.toContain('QUJD');
  });

  it('leaves a schema that JavaScript cannot apply to the server', async () => {
    const inputSchema = { type: 'object', properties: { word: { pattern: '(?P<w>a)' } } };
    const { result } = await answered({ result: text('hi') }, writer('t', { inputSchema }));
    expect(result.status).toBe('ok');
  });
});
