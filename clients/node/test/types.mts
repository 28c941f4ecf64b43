// tsc fails here when index.d.ts and the source differ. Nothing runs this file.
import * as declared from "kern-kernel";
import source from "../src/index.js";
import options from "../src/options.js";

type Declared = typeof declared;
type Source = typeof source;
type Classes = "Sandbox" | "Kernel" | "Result" | "ExecutionResult" | "SandboxError" | "MountRefused";

/** The names that only one side has. */
type Odd<A, B> = Exclude<A, B> | Exclude<B, A>;
/** TypeScript compares the parameters of methods loosely, and those of tuples strictly. */
type Shape<T> = {
  [K in keyof T & string]: T[K] extends (...args: infer A) => infer R
    ? { takes: (args: A) => void; gives: R }
    : T[K];
};
type Instances<T extends Record<Classes, { prototype: object }>> = {
  [C in Classes]: Shape<T[C]["prototype"]>;
};
type OddMembers = { [C in Classes]: Odd<keyof Instances<Source>[C], keyof Instances<Declared>[C]> }[Classes];

declare function none<_Names extends never>(): void;
declare const instances: Instances<Source>;

none<Odd<keyof Source, Exclude<keyof Declared, "default">>>();
none<OddMembers>();
none<Odd<(typeof options.FOR_SERVER | typeof options.FOR_LIBRARY)[number], keyof declared.SandboxOptions>>();
instances satisfies Instances<Declared>;
source satisfies Omit<Declared, "Kernel" | "default">;

// As a user writes it.
await using box = await new declared.Sandbox({ tools: { add: (a: number, b: number) => a + b } }).open();
await using kernel = await box.kernel({ language: "node" });
(await kernel.runCode("1", { signal: AbortSignal.timeout(1000) })).results[0].png satisfies Buffer | null;
(await declared.withSandbox((sandbox) => sandbox.readFile("a"))) satisfies Buffer;
await using fork = (await (await box.kernel()).fork(2))[0];
(await fork.readFile("a")) satisfies Buffer;
// @ts-expect-error: a command is an array
await box.run("ls");
// @ts-expect-error: no such option
new declared.Sandbox({ timeout: 1 });
