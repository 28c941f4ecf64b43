package cellrunner

import "slices"

// maxDebugSetup bounds what the host keeps of one session's cells and breakpoints, in bytes.
const maxDebugSetup = 32 << 20

// debugSetup holds the requests that bring a new debugging session to the state of an earlier one.
type debugSetup struct {
	requests []DebugRequest
	places   map[string]int // in requests, by what each sets
	size     int
}

// note keeps r if it sets something, in place of an earlier request that set the same.
func (s *debugSetup) note(r DebugRequest) error {
	if !slices.Contains([]string{"initialize", "attach", "dumpCell", "setBreakpoints", "setExceptionBreakpoints"}, r.Command) {
		return nil
	}
	key := r.Command + string(r.Arguments["source"]) + string(r.Arguments["code"])
	place, known := s.places[key]
	size := s.size + r.size()
	if known {
		size -= s.requests[place].size()
	}
	if size > maxDebugSetup {
		return invalidf("the debugger holds too many cells; switch it off and on again")
	}
	if !known {
		place, s.requests = len(s.requests), append(s.requests, r)
	}
	r.OnSent = nil
	s.requests[place], s.places[key], s.size = r, place, size
	return nil
}

func (r DebugRequest) size() int {
	const overhead = 128
	size := overhead
	for name, value := range r.Arguments {
		size += overhead + len(name) + len(value)
	}
	return size
}
