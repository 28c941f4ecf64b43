package kernelproto

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const maxConnectionFileBytes = 1 << 20

// Connection is what a launcher's connection file says: where to listen and how to sign.
type Connection struct {
	// Transport is "tcp" or "ipc". With ipc, a socket's path is IP, a dash and the port.
	Transport string `json:"transport"`
	IP        string `json:"ip"`

	ShellPort     int `json:"shell_port"`
	ControlPort   int `json:"control_port"`
	StdinPort     int `json:"stdin_port"`
	IOPubPort     int `json:"iopub_port"`
	HeartbeatPort int `json:"hb_port"`

	// An empty Key turns signing off.
	Key             string `json:"key"`
	SignatureScheme string `json:"signature_scheme"`

	// KernelName names the kernelspec that was started. Not every launcher gives it.
	KernelName string `json:"kernel_name,omitempty"`
}

// ReadConnectionFile reads and checks a connection file. Fields that it does not know are ignored.
func ReadConnectionFile(path string) (Connection, error) {
	f, err := os.Open(path)
	if err != nil {
		return Connection{}, fmt.Errorf("cannot read the connection file: %w", err)
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxConnectionFileBytes+1))
	if err != nil {
		return Connection{}, fmt.Errorf("cannot read the connection file: %w", err)
	}
	c, err := parseConnection(data)
	if err != nil {
		return Connection{}, fmt.Errorf("bad connection file %s: %w", path, err)
	}
	return c, nil
}

func parseConnection(data []byte) (Connection, error) {
	if len(data) > maxConnectionFileBytes {
		return Connection{}, fmt.Errorf("it is larger than %d bytes", maxConnectionFileBytes)
	}
	c := Connection{Transport: "tcp", IP: "127.0.0.1", SignatureScheme: "hmac-sha256"}
	var present struct {
		Key   *string `json:"key"`
		Curve string  `json:"curve_secretkey"`
	}
	if bytes.IndexByte(data, 0) >= 0 {
		return Connection{}, errors.New("it is not UTF-8 text; save it in that encoding")
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	for _, into := range []any{&c, &present} {
		// "jupyter_session" holds the notebook's path, which need not be valid Unicode.
		if err := jsonv2.Unmarshal(data, into, jsontext.AllowInvalidUTF8(true)); err != nil {
			return Connection{}, explainJSON(err)
		}
	}
	if present.Curve != "" {
		return Connection{}, errors.New("it asks for CURVE encryption, which this kernel lacks; " +
			"set Jupyter's transport_encryption to auto or disabled, and use the ipc transport for privacy")
	}
	if present.Key == nil {
		return Connection{}, errors.New(`"key" is missing; give the key that signs messages, or "" to turn signing off`)
	}
	return c, c.validate()
}

func explainJSON(err error) error {
	mismatch, ok := errors.AsType[*jsonv2.SemanticError](err)
	if !ok {
		return fmt.Errorf("it is not the JSON object that Jupyter writes: %w", err)
	}
	switch field := mismatch.JSONPointer.LastToken(); {
	case field == "":
		return errors.New("it is not the JSON object that Jupyter writes, but another kind of JSON value")
	case strings.HasSuffix(field, "_port"):
		return fmt.Errorf("%q must be a whole number from 1 to 65535, without quotes", field)
	default:
		return fmt.Errorf("%q must be a string, in quotes", field)
	}
}

func (c Connection) validate() error {
	if c.Transport != "tcp" && c.Transport != "ipc" {
		return fmt.Errorf(`"transport" is %.40q; it must be "tcp" or "ipc"`, c.Transport)
	}
	if c.IP == "" {
		return errors.New(`"ip" is empty; give an address such as 127.0.0.1, or a path for ipc`)
	}
	fields := map[int]string{}
	for _, e := range c.endpoints() {
		if e.port < 1 || e.port > 65535 {
			return fmt.Errorf("%q is missing or out of range (%d); give a port from 1 to 65535", e.field(), e.port)
		}
		if other, taken := fields[e.port]; taken {
			return fmt.Errorf("%q and %q are both %d; each channel needs its own port", other, e.field(), e.port)
		}
		fields[e.port] = e.field()
	}
	_, err := newSigner(c.SignatureScheme, c.Key)
	return err
}

// SocketFiles returns the paths of the ipc sockets, or nil for tcp.
func (c Connection) SocketFiles() []string {
	var paths []string
	for _, e := range c.endpoints() {
		if network, path := c.address(e.port); network == "unix" {
			paths = append(paths, path)
		}
	}
	return paths
}

// heartbeat is a channel only to the ZeroMQ server.
const heartbeat Channel = "hb"

type endpoint struct {
	channel Channel
	port    int
}

func (e endpoint) field() string { return string(e.channel) + "_port" }

// endpoints lists iopub first, so that it is there by the time a client can ask for anything.
func (c Connection) endpoints() []endpoint {
	return []endpoint{
		{IOPub, c.IOPubPort}, {Stdin, c.StdinPort}, {heartbeat, c.HeartbeatPort},
		{Control, c.ControlPort}, {Shell, c.ShellPort},
	}
}

func (c Connection) address(port int) (network, address string) {
	if c.Transport == "ipc" {
		return "unix", c.IP + "-" + strconv.Itoa(port)
	}
	host := c.IP
	if host == "*" { // ZeroMQ's word for every interface
		host = "0.0.0.0"
	}
	return "tcp", net.JoinHostPort(host, strconv.Itoa(port))
}
