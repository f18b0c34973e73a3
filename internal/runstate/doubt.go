package runstate

// InDoubt reports whether the call would repeat one that may have run. Unlike [Store.TakeOver]
// it takes nothing over, so it suits a caller who has yet to choose a server.
func (s *Store) InDoubt(call Call) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.doubts.Contains(call)
}
