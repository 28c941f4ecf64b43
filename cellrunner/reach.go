package cellrunner

// Memory returns each box's limit in bytes, wherever that comes from: a grant, Config, or a profile.
func (sb *Sandbox) Memory() int64 {
	sb.grants.applying.Lock()
	defer sb.grants.applying.Unlock()
	return sb.grants.target.Launcher().Memory()
}

// Writable returns the host's paths that cells can change.
func (sb *Sandbox) Writable() []string {
	sb.grants.applying.Lock()
	defer sb.grants.applying.Unlock()
	return sb.grants.target.Launcher().Writable()
}
