// Package project keeps what a person has allowed a project: the recorded grants, and the approved
// content of its kern-kernel.toml. Both lie in the user's data folder, which no box can reach.
//
// Each project has one JSON file in the folder "grants":
//
//	version   1
//	project   the project's folder
//	grants    each "grant" as the flag takes it, and for a path the "place" that it led to
//	trusted   the "sha256", the "text" and the "grants" of the approved kern-kernel.toml
//
// A path that no longer leads to its place is left out. A cell could delete the file that marks a project,
// to get into an enclosing one. So a project inside another stays one when its file has gone, with a
// warning.
package project
