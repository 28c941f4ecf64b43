// Package fleet knows a router's workers, finds the one that has a sandbox, and moves sandboxes off a
// worker that is being retired. All that a Fleet remembers is a hint, so any number may run at once.
//
// # One name is never two sandboxes
//
// The argument uses no clock, and does not depend on which workers seem to be alive.
//
// A worker is its state folder, which has a random ID and a lock. Each request names the ID that it is
// meant for, so a reused address or another volume is a different worker. A pod that has left the
// EndpointSlice still owns its names: they get 503, and are never given to another.
//
// A worker holds a name while it has the sandbox, or a ticket for the name, or a request that came in
// while it had either. It answers any other request for the name with 421. So a stale hint does no
// harm, and "absent" is a promise not to create the name without a new ticket. To create a name, a
// router first takes a ticket at one worker, then proves that no other holds the name, and only then
// uses the ticket. The proof has two forms:
//
//   - With [Records], as on Kubernetes, a name's record says which worker may hold it. The router reads
//     the record, hears "absent" from the worker that it names, takes its ticket, and writes the record
//     if that has not changed. Any other router that won did so by a write. If that came before the read,
//     its ticket came earlier still, and the answer was not "absent". If it came later, one write fails.
//     A record is deleted under the same two conditions. Only the two workers need to be up.
//
//   - Without them, the router asks every other worker. Of two routers that race, at least one asks
//     after the other has its ticket, and gives way. So no name is created while a worker is down. Each
//     worker keeps a list of the others, and a router that lacks one of them creates nothing.
//
// A fork whose name a worker makes up needs no proof, as nobody can have asked for a random name. The
// name shows the worker, which is asked in place of a record until one has been written.
//
// # Moves
//
// Each step is one rename on one worker, may be repeated or come late, and is taken by any router that
// finds it due. The old worker holds the name until the new one does.
//
//  1. The old worker seals the sandbox, lets its work end, and exports it. The new one keeps the copy
//     aside, on disk. A seal lapses, and then its copy can never be chosen, and is discarded.
//  2. The old worker decides, on disk, for that one copy, and never serves the sandbox again.
//  3. The new worker accepts the copy, which it can do only once.
//  4. The record is changed, if there are records. Only then may the sandbox move again.
//  5. The old worker drops the original.
//
// A router that asks the new worker before step 3 and the old one after step 5 would miss the sandbox.
// So it believes "absent" only if the record has not changed meanwhile or, without records, if two
// rounds of answers tell of the same departures.
//
// # Goroutines
//
// Each worker has one that asks for its status, and may have one that moves or checks its sandboxes.
// They end with the context of [New]. No lock is held with another, but for Worker.asking.
package fleet
