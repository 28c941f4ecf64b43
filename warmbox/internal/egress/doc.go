// Package egress decides where a box may connect, and makes those connections from the host.
// It knows nothing of how a box asks for them.
//
// A name that is not allowed does not exist, and no resolver is asked about it. Each address is checked as
// it is dialled. On port 443, the server name in a TLS greeting must be allowed too. The host's HTTP_PROXY
// is used for port 80 and its HTTPS_PROXY for every other port; either may be http, https or socks5. A
// plain HTTP upload through such a proxy needs a Content-Length.
package egress
