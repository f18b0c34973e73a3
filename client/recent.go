package client

import (
	"container/list"
	"sync"
	"time"
)

const (
	maxRecentEntries = 10_000
	maxRecentAge     = time.Hour
)

// recent is a map that forgets an entry an hour after its last update, or when
// 10,000 others have been updated since. It is safe for concurrent use, and its
// zero value is ready.
type recent[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]*list.Element
	byAge   list.List // of *recentEntry[K, V], newest first
}

type recentEntry[K comparable, V any] struct {
	key     K
	value   V
	updated time.Time
}

// get returns the value for key, or the zero value.
func (r *recent[K, V]) get(key K) (value V) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.evict()
	if element := r.entries[key]; element != nil {
		value = element.Value.(*recentEntry[K, V]).value
	}
	return value
}

// update changes the value for key, and deletes it unless change says to keep it.
func (r *recent[K, V]) update(key K, change func(*V) (keep bool)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.evict()
	entry := &recentEntry[K, V]{key: key}
	if element := r.entries[key]; element != nil {
		entry = r.remove(element)
	}
	if change(&entry.value) {
		if r.entries == nil {
			r.entries = map[K]*list.Element{}
		}
		entry.updated = time.Now()
		r.entries[key] = r.byAge.PushFront(entry)
	}
}

func (r *recent[K, V]) evict() {
	for oldest := r.byAge.Back(); oldest != nil; oldest = r.byAge.Back() {
		if r.byAge.Len() <= maxRecentEntries && time.Since(oldest.Value.(*recentEntry[K, V]).updated) < maxRecentAge {
			return
		}
		r.remove(oldest)
	}
}

func (r *recent[K, V]) remove(element *list.Element) *recentEntry[K, V] {
	entry := r.byAge.Remove(element).(*recentEntry[K, V])
	delete(r.entries, entry.key)
	return entry
}
