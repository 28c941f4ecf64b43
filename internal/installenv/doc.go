// Package installenv collects the user's index, proxy and certificate settings for pip, uv and npm,
// so that a box installs from where the user's own shell would. Nothing else of the host's
// environment is passed on.
//
// A box that has the network but is not the set-up box gets the addresses of the indexes, the find-links
// folders and the trusted certificates. It gets no user name, password or query of an address, no client
// certificate, no proxy and no .npmrc. A part of an address's path that is not made of plain words and
// numbers counts as a token, and is masked.
package installenv
