package config

// Floods bound what one sandbox may pour out. Zero turns a bound off.
type Floods struct {
	OutputPerHour int64 // bytes in the feed
	MailPerHour   int
	Workspace     int64 // bytes on disk
}

// defaultFloods are far past honest work. An hour's output is an eighth of what a swarm's feed holds.
func defaultFloods() Floods {
	return Floods{OutputPerHour: 32 << 20, MailPerHour: 2000, Workspace: 32 << 30}
}

func percentage(s string) (int, error) {
	n, err := count(s)
	if err != nil || n > 100 {
		return 0, unexpected(s, "a percentage", "use a whole number up to 100")
	}
	return n, nil
}
