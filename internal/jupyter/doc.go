// Package jupyter gives Jupyter's messages their meaning, once for every transport: the queue, the
// execution count, busy and idle, prompts and comms. It knows nothing of sockets.
//
// Every request that reaches [Kernel.Handle] gets exactly one busy, one reply and one idle, whatever
// becomes of the box. A malformed request gets an error reply, and never stops the kernel.
//
// # Locks
//
// The queue, the output, the comm registry and the open prompt each have a mutex, and none is taken
// while another is held. The output's is held during Options.Publish and during a reply's Client.Send,
// which keeps messages in order, so neither may call the Kernel. No mutex is held during a call to
// cellrunner.
//
// # Goroutines
//
// A Kernel owns the queue's worker, which serves requests in order, and one goroutine that waits for the
// box to boot. Close waits for both. The worker waits for the goroutine that passes comm messages to a
// running cell. Others end by themselves: one publishes the status of a request that was answered
// ahead of it, one sends a prompt, one serves each debug request, and a timer publishes held output.
// The package owns no descriptor.
//
// # What a client sees
//
// Any request may come on shell or control.
//
//   - kernel_info, usage, interrupt and shutdown are answered at once, also while the box boots, a cell
//     runs or a slow client holds up iopub.
//   - execute, complete, inspect, is_complete, history and comm_info are served one at a time, in order.
//     Debug requests keep their own order, beside any cell.
//   - Comm messages are served while the running cell awaits, or after it. They pass waiting cells only if
//     its text has await, async for or async with.
//   - With stop_on_error, a failure answers the waiting cells with "aborted" and count 0. It is reported
//     only once no cell has arrived for 20 ms, or else a quick failure would outrun the rest of Run All.
//     A cell that arrives after the error was published runs, even if the failed one has had no reply yet.
//   - A cell's busy and execute_input wait up to 20 ms, so that a quick cell's messages leave together.
//     Their date is still when the cell began, and they precede its output, prompts and reply.
//   - Text is merged for up to 20 ms, and never passes another message. Output from a thread may follow its
//     cell's idle, and names that cell as its parent.
//   - stdout and stderr keep their exact interleaving for 1,500 turns in a cell, and 300 more each second.
//     Past that, each 20 ms of text is grouped by stream, to stay below Jupyter Server's rate limit.
//   - When a request is answered beside a running cell, a busy with no parent follows its idle, so that
//     JupyterLab's indicator stays right.
//   - An unknown key or a bad value under "kern" in a request's metadata fails the cell with a UsageError.
//   - sys.exit() is a failure whatever its code, as in ipykernel.
//   - A fault, a restart or a rollback ends debugging with a terminated event. JupyterLab's switch stays on
//     through that, so the debugger starts again when JupyterLab next asks for the variables.
package jupyter
