package schedule

import (
	"fmt"
	"testing"
	"time"
)

func FuzzLine(f *testing.F) {
	f.Add("30 2 * * mon-sun", uint8(1), uint32(1774742400))
	f.Add("*/15 * * * *", uint8(2), uint32(1775311200))
	f.Add("0 0 29 2 *", uint8(3), uint32(0))
	f.Add("@weekly", uint8(0), uint32(0))
	var zones []*time.Location // with a change of an hour, of half of one, and of a whole day
	for _, name := range []string{"UTC", "Europe/Berlin", "Australia/Lord_Howe", "Pacific/Apia"} {
		zone, err := ParseZone(name)
		if err != nil {
			f.Fatal(err)
		}
		zones = append(zones, zone)
	}
	f.Fuzz(func(t *testing.T, text string, zone uint8, seconds uint32) {
		line, err := ParseLine(text)
		if err != nil {
			return
		}
		if again, err := ParseLine(line.String()); err != nil || *again.spec != *line.spec {
			t.Fatalf("%q, as it is shown, is another line (%v)", line, err)
		}
		table, after := Timetable{line, zones[int(zone)%len(zones)]}, time.Unix(int64(seconds>>1), 0) // 2100 has no 29 February
		next := table.Next(after)
		if !next.After(after) || !table.Next(after.Add(next.Sub(after)/2)).Equal(next) {
			t.Fatalf("after %v comes %v, but not from halfway there", after, next)
		}
		wall, skipped := table.wall(next), table.offset(next) > table.offset(next.Add(-time.Second))
		if !skipped && !line.spec.Next(wall.Add(-time.Second)).Equal(wall) {
			t.Errorf("the clocks show %v, which the line does not name", wall)
		}
	})
}

// As in crontab, 7 is Sunday wherever it stands.
func FuzzWeekdays(f *testing.F) {
	f.Add(uint8(5), uint8(7), uint8(0))
	f.Add(uint8(1), uint8(5), uint8(2))
	f.Add(uint8(1), uint8(7), uint8(2))
	f.Add(uint8(7), uint8(7), uint8(0))
	f.Fuzz(func(t *testing.T, from, to, step uint8) {
		from, to, step = min(from%8, to%8), max(from%8, to%8), step%8
		days := fmt.Sprintf("%d-%d", from, to)
		if step > 0 {
			days += fmt.Sprint("/", step)
		}
		var want uint64
		for day := from; day <= to; day += max(step, 1) {
			want |= 1 << (day % 7)
		}
		if line, err := ParseLine("0 0 * * " + days); err != nil || line.spec.Dow != want {
			t.Errorf("%s is %+v (%v), want the days %b", days, line.spec, err, want)
		}
	})
}
