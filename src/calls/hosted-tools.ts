import { checkNames } from '../scheduler/check.ts';
import { currentFrame } from '../scheduler/frame.ts';
import { hostedTool } from './hosted-call.ts';
import { HostedOrder } from './hosted-order.ts';
import { type HostedRules, type HostOptions, OPTION_NAMES, RULE_NAMES } from './hosted-types.ts';
import { Session } from './session.ts';
import { checkOptions } from './settings.ts';
import { Toolbox } from './toolbox.ts';

type AnyRules = HostedRules<never, unknown, never>;

/** Tools whose loop belongs to another framework, which invokes each call by itself. */
export class HostedTools<Rules extends AnyRules = AnyRules> {
  readonly #rules: ReadonlyMap<string, Rules | undefined>;
  readonly #toolbox: Toolbox;
  readonly #open: () => Session;
  /** By enclosing work and then by scope, both weakly, so that nothing has to be closed. */
  readonly #orders = new WeakMap<object, WeakMap<object, HostedOrder>>();

  constructor(
    names: readonly string[],
    options: HostOptions<Readonly<Record<string, Rules | undefined>>, never>,
    moreRuleNames: readonly string[] = [],
  ) {
    checkNames('options', options, ['rules', ...OPTION_NAMES]);
    const { rules = {}, ...settings } = options;
    checkNames('rules', rules, names);
    checkOptions(settings);
    this.#rules = new Map(Object.entries(rules));
    for (const [name, own = {}] of this.#rules) {
      checkNames(`rules.${name}`, own, [...RULE_NAMES, 'execute', ...moreRuleNames]);
    }
    this.#toolbox = new Toolbox(names.map((name) => hostedTool(name, this.rulesOf(name) ?? {})));
    this.#open = () => new Session(settings);
  }

  has(name: string): boolean {
    return this.#toolbox.get(name) !== undefined;
  }

  rulesOf(name: string): Rules | undefined {
    return this.#rules.get(name);
  }

  /**
   * The order of the calls that share `scope`, an object that the framework keeps for one response
   * or run. Calls made inside a tool have their own, so they borrow its keys and never wait for it.
   */
  orderOf(scope: object): HostedOrder {
    const enclosing = currentFrame() ?? this;
    const orders = this.#orders.get(enclosing) ?? new WeakMap<object, HostedOrder>();
    const order = orders.get(scope) ?? new HostedOrder(this.#toolbox, this.#open);
    this.#orders.set(enclosing, orders.set(scope, order));
    return order;
  }
}
