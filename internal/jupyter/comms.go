package jupyter

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/kernelproto"
)

const (
	// maxRegistryBytes bounds the list of open comms, which a cell can grow. It holds about 300,000 widgets.
	maxRegistryBytes = 32 << 20
	entryOverhead    = 64
)

// commRegistry lists the open comms, so that the host can close them when their interpreter has gone.
type commRegistry struct {
	mu      sync.Mutex
	targets map[string]string // by comm id
	bytes   int
}

// note records what c does to the list, and reports whether there was room.
func (reg *commRegistry) note(c *cellrunner.Comm) bool {
	if c.Kind == cellrunner.CommMsg {
		return true
	}
	reg.mu.Lock()
	defer reg.mu.Unlock()
	if target, open := reg.targets[c.ID]; open {
		reg.bytes -= entryOverhead + len(c.ID) + len(target)
		delete(reg.targets, c.ID)
	}
	if c.Kind == cellrunner.CommClose {
		return true
	}
	size := entryOverhead + len(c.ID) + len(c.TargetName)
	if reg.bytes+size > maxRegistryBytes {
		return false
	}
	if reg.targets == nil {
		reg.targets = map[string]string{}
	}
	reg.targets[c.ID] = c.TargetName
	reg.bytes += size
	return true
}

func (reg *commRegistry) list() map[string]string {
	reg.mu.Lock()
	defer reg.mu.Unlock()
	return maps.Clone(reg.targets)
}

func (k *Kernel) noteComm(c *cellrunner.Comm) {
	if !k.comms.note(c) {
		k.log.Warn("too many comms are open; further ones work, but comm_info does not list them")
	}
}

// comm passes a client's comm message to the interpreter.
func (k *Kernel) comm(ctx context.Context, r *request) (object, error) {
	var content struct {
		ID           string         `json:"comm_id"`
		TargetName   string         `json:"target_name"`
		TargetModule string         `json:"target_module"`
		Data         jsontext.Value `json:"data"`
	}
	if err := decode("content", r.msg.Content, &content); err != nil {
		return nil, err
	}
	if err := decode("metadata", r.msg.Metadata, &struct{}{}); err != nil {
		return nil, err
	}
	if content.ID == "" {
		return nil, fmt.Errorf(`%w: the content has no "comm_id"`, errBadRequest)
	}
	c := cellrunner.Comm{
		Kind: cellrunner.CommMsg, ID: content.ID, TargetName: content.TargetName, TargetModule: content.TargetModule,
		Data: []byte(content.Data), Metadata: r.msg.Metadata, Buffers: r.msg.Buffers,
	}
	// The protocol asks for an object, but Panel and HoloViews send strings.
	if content.Data == nil || content.Data.Kind() == jsontext.KindNull {
		c.Data = []byte("{}")
	}
	switch r.msg.Type {
	case kernelproto.CommOpen:
		c.Kind = cellrunner.CommOpen
	case kernelproto.CommClose:
		c.Kind = cellrunner.CommClose
	}

	k.noteComm(&c)
	r.setOrigin()
	err := k.runner.SendComm(ctx, c, r.origin, func(e cellrunner.Event) { k.publishEvent(r, e) })
	if err != nil && c.Kind == cellrunner.CommOpen {
		k.publishComm(r.msg.Header, &cellrunner.Comm{Kind: cellrunner.CommClose, ID: c.ID})
	}
	return nil, err
}

func (k *Kernel) publishComm(parent []byte, c *cellrunner.Comm) {
	k.noteComm(c)
	t, content := kernelproto.CommMsg, newObject(len(c.Data)).text("comm_id", c.ID)
	switch c.Kind {
	case cellrunner.CommOpen:
		t, content = kernelproto.CommOpen, content.text("target_name", c.TargetName)
		if c.TargetModule != "" {
			content = content.text("target_module", c.TargetModule)
		}
	case cellrunner.CommClose:
		t = kernelproto.CommClose
	case cellrunner.CommMsg:
	}
	m := k.opts.Session.New(t, parent, []byte(content.raw("data", c.Data, "{}").end()))
	m.Metadata, m.Buffers = c.Metadata, c.Buffers
	k.out.send(m)
}

// closeComms tells clients that every comm has lost its other end.
func (k *Kernel) closeComms(parent []byte) {
	for _, id := range slices.Sorted(maps.Keys(k.comms.list())) {
		k.publishComm(parent, &cellrunner.Comm{Kind: cellrunner.CommClose, ID: id})
	}
}

func (k *Kernel) commInfo(_ context.Context, r *request) (object, error) {
	var ask struct {
		TargetName string `json:"target_name"`
	}
	if err := decode("content", r.msg.Content, &ask); err != nil {
		return nil, err
	}
	content := okReply().begin("comms")
	for id, target := range k.comms.list() {
		if ask.TargetName == "" || ask.TargetName == target {
			content = content.begin(id).text("target_name", target).end()
		}
	}
	return content.end(), nil
}
