package kernelproto

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

const goodConnection = `{"transport": "tcp", "ip": "127.0.0.1", "key": "secret", "signature_scheme": "hmac-sha256",
 "shell_port": 1, "iopub_port": 2, "stdin_port": 3, "control_port": 4, "hb_port": 5, "kernel_name": "other"}`

func TestReadConnectionFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "kernel.json")
	read := func(text string) (Connection, error) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return ReadConnectionFile(path)
	}
	want := Connection{
		Transport: "tcp", IP: "127.0.0.1", Key: "secret", SignatureScheme: "hmac-sha256", KernelName: "other",
		ShellPort: 1, IOPubPort: 2, StdinPort: 3, ControlPort: 4, HeartbeatPort: 5,
	}
	oddPath := strings.Replace(goodConnection, `"other"`, `"other", "jupyter_session": "/caf\udce9.ipynb"`, 1)
	for _, text := range []string{goodConnection, "\ufeff" + goodConnection, oddPath} {
		if got, err := read(text); err != nil || got != want {
			t.Fatalf("got %+v, %v", got, err)
		}
	}
	for _, c := range []struct{ old, replacement, problem string }{
		{goodConnection, "", "not the JSON object"},
		{goodConnection, "[]", "not the JSON object"},
		{`"other"`, `"` + strings.Repeat("x", maxConnectionFileBytes) + `"`, "larger than"},
		{`"tcp"`, `"udp"`, `"transport" is "udp"`},
		{`"127.0.0.1"`, `""`, `"ip" is empty`},
		{`"key": "secret",`, ``, `"key" is missing`},
		{`"secret"`, `null`, `"key" is missing`},
		{`"hmac-sha256"`, `"rot13"`, `"signature_scheme" is "rot13"`},
		{`"hb_port": 5,`, ``, `"hb_port" is missing`},
		{`"hb_port": 5`, `"hb_port": 70000`, `out of range (70000)`},
		{`"hb_port": 5`, `"hb_port": "5"`, `"hb_port" must be a whole number`},
		{`"hb_port": 5`, `"hb_port": 5.5`, `"hb_port" must be a whole number`},
		{`"secret"`, `12`, `"key" must be a string`},
		{goodConnection, "\xff\xfe{\x00}\x00", "not UTF-8"},
		{`"hb_port": 5`, `"hb_port": 1`, `"hb_port" and "shell_port" are both 1`},
		{`"kernel_name"`, `"curve_secretkey"`, "CURVE"},
	} {
		_, err := read(strings.Replace(goodConnection, c.old, c.replacement, 1))
		if err == nil || !strings.Contains(err.Error(), c.problem) || !strings.Contains(err.Error(), path) {
			t.Errorf("wanted %q, got %v", c.problem, err)
		} else if strings.Contains(err.Error(), `"secret"`) {
			t.Errorf("the key is in the error: %v", err)
		}
	}
}

func TestEveryValidConnectionIsReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ports := rapid.SliceOfNDistinct(rapid.IntRange(1, 65535), 5, 5, rapid.ID).Draw(t, "ports")
		want := Connection{
			Transport: rapid.SampledFrom([]string{"tcp", "ipc"}).Draw(t, "transport"), IP: rapid.StringN(1, 40, -1).Draw(t, "ip"),
			Key: rapid.String().Draw(t, "key"), SignatureScheme: "hmac-sha256", KernelName: "other",
			ShellPort: ports[0], IOPubPort: ports[1], StdinPort: ports[2], ControlPort: ports[3], HeartbeatPort: ports[4],
		}
		data, _ := json.Marshal(want)
		if got, err := parseConnection(data); err != nil || got != want {
			t.Fatalf("got %+v, %v", got, err)
		}
	})
}

func FuzzConnectionFile(f *testing.F) {
	f.Add([]byte(goodConnection))
	f.Fuzz(func(t *testing.T, data []byte) {
		if c, err := parseConnection(data); err == nil && c.validate() != nil {
			t.Fatalf("accepted %+v", c)
		}
	})
}
