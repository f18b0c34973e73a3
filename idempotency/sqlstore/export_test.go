package sqlstore

import (
	"database/sql"
	"time"
)

func (s *Store) SetPatience(patience time.Duration) { s.patience = patience }

func (s *Store) DB() *sql.DB { return s.db }
