package warmbox

// RemoveDrafts deletes what a Write left behind when its program was killed. No Write may be
// under way. It does what it can, and follows no link.
func (w *Workspace) RemoveDrafts() { w.files.RemoveDrafts() }
