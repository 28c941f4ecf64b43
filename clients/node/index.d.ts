// The package's API. `Buffer` and `AbortSignal` come from @types/node.
// test/types.mts holds these declarations to the source.

export type SandboxFaultType =
  "timeout" | "oom" | "escape_blocked" | "killed" | "startup_failed" | "exec_failed" | "workspace_full";

/** What the sandbox did to the code. It is part of a result, and is never thrown. */
export interface SandboxFault {
  type: SandboxFaultType;
  message: string;
}

export interface FileInfo {
  /** Relative to the workspace. */
  path: string;
  size: number;
  change: "created" | "modified";
}

/** The exception that ended a cell. */
export interface CellError {
  ename: string;
  evalue: string;
  traceback: string[];
}

/** One value that a cell showed: its last expression, a `display()` or a figure. */
export class Result {
  constructor(data?: Record<string, string>);
  /** Its forms, by MIME type. Bitmaps are in base64. */
  data: Record<string, string>;
  readonly text: string | undefined;
  readonly html: string | undefined;
  readonly markdown: string | undefined;
  readonly svg: string | undefined;
  /** Not parsed. */
  readonly json: string | undefined;
  readonly png: Buffer | null;
  readonly jpeg: Buffer | null;
  formats(): string[];
}

export interface ExecutionFields {
  stdout?: string;
  stderr?: string;
  exitCode?: number;
  durationMs?: number;
  fault?: SandboxFault | null;
  files?: FileInfo[];
  truncated?: boolean;
  results?: Result[];
  error?: CellError | null;
  stateLost?: boolean;
  earlierFault?: SandboxFault | null;
  forModel?: string;
}

/** How a cell or a command ended. */
export class ExecutionResult {
  constructor(fields?: ExecutionFields);
  stdout: string;
  /** With the traceback, if the cell raised. */
  stderr: string;
  exitCode: number;
  durationMs: number;
  /** Null unless the sandbox stopped the code. */
  fault: SandboxFault | null;
  /** The files that the code created or modified. */
  files: FileInfo[];
  /** Output over `maxOutputBytes` was dropped. */
  truncated: boolean;
  results: Result[];
  error: CellError | null;
  /** The kernel's variables are gone. */
  stateLost: boolean;
  /** What cost the kernel its variables between cells. */
  earlierFault: SandboxFault | null;
  /** The exit code is 0, and there is no fault. */
  readonly success: boolean;
  /** `stderr` without the `runtimeNotes`. */
  readonly codeStderr: string;
  /** The lines of `stderr` that are kern-kernel's own. */
  readonly runtimeNotes: string[];
  /** A short text of all this, for a model to read. */
  forModel(): string;
}

/** A bad argument, or a sandbox that cannot be started or reached. */
export class SandboxError extends Error {
  constructor(message?: string, options?: { reason?: string; cause?: unknown });
  /** A word for programs, such as "bad_token" or "connection_lost". */
  reason: string | undefined;
}

/** A mount that is unsafe or malformed. */
export class MountRefused extends SandboxError {}

/** A path in the box. It is writable unless the mode is "ro". */
export type MountSpec = string | readonly [target: string, mode: "ro" | "rw"];

export type Language = "python" | "bash" | "sh" | "node";

/**
 * A function that cells call by name, and that runs in this process. It takes and returns JSON, and may be async.
 * Python's keyword arguments come as one object, after the others. A cell chooses the arguments, so check them.
 */
export type Tool = (...args: any[]) => unknown;

export interface SandboxOptions {
  /** A kern-kernel server. Without one, a private one is started. */
  url?: string | URL | null;
  /** For `url`. Default: KERN_KERNEL_TOKEN. */
  token?: string | null;
  /** Needs `url`. The sandbox of this name, whose files and kernel outlast `close()`. */
  name?: string | null;
  tools?: Record<string, Tool> | null;
  /** Gets output as it comes. The result has it too. */
  onStdout?: ((chunk: Buffer) => void) | null;
  onStderr?: ((chunk: Buffer) => void) | null;

  /** An OCI image, which needs kern. Without one, cells run on this machine's interpreters. */
  image?: string | null;
  /** The Python for cells. Default: python3 on PATH. */
  python?: string | null;
  /** The Node for cells. Default: the one that runs this program. */
  node?: string | null;
  /** A command that installs packages once, with the network on, such as "pip install pandas". */
  setup?: string | null;
  /** Keeps cells from changing what `setup` installed. Default: true. */
  depsReadonly?: boolean;
  /** The folder that cells can write. Default: a temporary one, which `close()` removes. */
  workspace?: string | null;
  workspaceMaxBytes?: number | null;
  /** Default: 512. */
  memoryMb?: number | null;
  cpus?: number | null;
  /** Processes and threads. Default: 256. */
  pids?: number | null;
  /** Each call's deadline. Default: 30. */
  timeoutS?: number;
  /** For each stream of a call. Default: 64 MiB. */
  maxOutputBytes?: number;
  /** Refuses to start unless cgroups enforce the limits. */
  requireLimits?: boolean;
  /** Gives cells this machine's whole network. */
  network?: boolean;
  /** The only domains that cells can reach. */
  egressAllow?: readonly string[] | null;
  /** Paths in the box, by the absolute paths of this machine that they show. */
  mounts?: Record<string, MountSpec> | null;
  /** Grants, as `--allow` takes them: "read=/data", "connect=localhost:5432". */
  allow?: readonly string[] | null;
  env?: Record<string, string> | null;
  /** kern's resource profiles, such as "vcpu:heavy". */
  profiles?: readonly string[] | null;
  /** Whether results list the changed `files`. Default: true. */
  trackFiles?: boolean;
  /** How many started boxes wait for a call. */
  prewarm?: number;
  /** Python modules that are imported once, before any box is handed out, such as "pandas". */
  preload?: readonly string[] | null;
  /** Returns a Python kernel to just before a cell that times out or crashes. */
  rollback?: boolean;
  shell?: "auto" | "ipython" | "plain";
  engine?: "auto" | "kern" | "builtin";
  /** With `url`, shown in the server's list of sandboxes. */
  labels?: Record<string, string> | null;

  // These are kern-sandbox's. A value that cannot be honoured is refused by name.
  persist?: boolean;
  persistTtlS?: number;
  tmpfs?: Record<string, string | null> | readonly string[] | null;
  enforceLimits?: boolean;
  securityProfile?: string | null;
  apparmor?: string | null;
  capDrop?: readonly string[];
  pycCache?: boolean;
  user?: string | null;
}

/** What is left out follows the Sandbox. */
export interface PerCallOptions {
  timeoutS?: number;
  /** Null turns the Sandbox's callback off for this call. */
  onStdout?: ((chunk: Buffer) => void) | null;
  onStderr?: ((chunk: Buffer) => void) | null;
  /** Interrupts the cell. Once it has stopped, the call rejects with the signal's reason. */
  signal?: AbortSignal | null;
}

export interface KernelOptions {
  timeoutS?: number;
  /** Default: "python". */
  language?: "python" | "node";
}

export type RunCodeOptions = SandboxOptions & { language?: Language; signal?: AbortSignal | null };

/** A workspace. Its files last from call to call, and each call has a fresh box. Calls may overlap. */
export class Sandbox {
  constructor(options?: SandboxOptions);
  /** The one that was given, or while it is open, a random one. */
  readonly name: string | null;
  /** Starts it, and runs `setup`. */
  open(): Promise<this>;
  /** Ends its calls and kernels, and removes what is temporary. */
  close(): Promise<void>;
  [Symbol.asyncDispose](): Promise<void>;
  /** Closes it, and deletes a named sandbox from its server. */
  destroy(): Promise<void>;
  runCode(code: string, options?: { language?: Language } & PerCallOptions): Promise<ExecutionResult>;
  /** Runs a program with its arguments, and no shell. */
  run(command: readonly string[], options?: PerCallOptions): Promise<ExecutionResult>;
  /** Starts an interpreter whose variables last from cell to cell. */
  kernel(options?: KernelOptions): Promise<Kernel>;
  /** Creates or replaces a file, and the folders above it. Paths are relative to the workspace. */
  writeFile(path: string, data: string | ArrayBuffer | ArrayBufferView): Promise<void>;
  /** A file over `maxBytes` is refused, not cut. */
  readFile(path: string, options?: { maxBytes?: number | null }): Promise<Buffer>;
  /** Lists files at any depth. */
  listFiles(folder?: string): Promise<FileInfo[]>;
  /** Saves the files as a .tar.gz. It blocks the event loop. */
  snapshot(destination: string): void;
  /** Unpacks a .tar.gz over the files, whole or not at all. It blocks the event loop. */
  restore(source: string): void;
  snapshotAsync(destination: string): Promise<void>;
  restoreAsync(source: string): Promise<void>;
}

/** A warm interpreter, from `Sandbox.kernel()`. Its calls run in the order in which they were made. */
export class Kernel {
  private constructor();
  /** It is closed, or a cell has ended the interpreter. `restart()` mends the latter. */
  readonly ended: boolean;
  runCode(code: string, options?: PerCallOptions): Promise<ExecutionResult>;
  /** Runs a line in a bash whose folder, variables and jobs last. */
  shell(command: string, options?: PerCallOptions): Promise<ExecutionResult>;
  /** Keeps a copy of a Python kernel's memory. The result's text says what the copy lacks. */
  checkpoint(name: string): Promise<ExecutionResult>;
  /** Returns to a checkpoint. Files stay as they are, and the result's text says which were closed. */
  rollback(name: string): Promise<ExecutionResult>;
  /** Ends the running cell with KeyboardInterrupt, and keeps the variables. */
  interrupt(): Promise<void>;
  /** Starts a new interpreter. */
  restart(): Promise<void>;
  /**
   * Copies a Python kernel. Each fork has its variables and its own copy of the files, and lasts until it or
   * the Sandbox is closed. Default: one.
   */
  fork(count?: number, options?: { signal?: AbortSignal | null }): Promise<Kernel[]>;
  /** As on a Sandbox. A fork's files are its own, and any other kernel's are the Sandbox's. */
  writeFile(path: string, data: string | ArrayBuffer | ArrayBufferView): Promise<void>;
  readFile(path: string, options?: { maxBytes?: number | null }): Promise<Buffer>;
  listFiles(folder?: string): Promise<FileInfo[]>;
  snapshotAsync(destination: string): Promise<void>;
  /** A fork's files go with it. */
  close(): Promise<void>;
  [Symbol.asyncDispose](): Promise<void>;
}

/** Opens a Sandbox for `use`, and closes it however that ends. */
export function withSandbox<T>(use: (sandbox: Sandbox) => T): Promise<Awaited<T>>;
export function withSandbox<T>(options: SandboxOptions, use: (sandbox: Sandbox) => T): Promise<Awaited<T>>;

/** Runs one cell in a Sandbox of its own. */
export function runCode(code: string, options?: RunCodeOptions): Promise<ExecutionResult>;

export const version: string;

/** kern-sandbox's default size for /tmp. Here /tmp has up to half of `memoryMb`. */
export const DEFAULT_TMPFS_MB: number;
