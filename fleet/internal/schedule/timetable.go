package schedule

import (
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // a slim image may have no zones of its own

	"github.com/robfig/cron/v3"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

const (
	allHours = 1<<24 - 1
	// longestShift is the most by which any zone's clocks go back for the winter.
	longestShift = 2 * time.Hour
)

// A Line is a parsed cron line. It knows nothing of zones: it is given what a
// clock on the wall shows, as a time in UTC.
type Line struct {
	text string
	spec *cron.SpecSchedule
}

func (l Line) String() string { return l.text }

// ParseLine takes five fields, or a name such as @daily.
func ParseLine(text string) (Line, error) {
	text = strings.Join(strings.Fields(text), " ")
	wrong := func(why any) (Line, error) {
		return Line{}, swarm.Errorf(swarm.Invalid, "%.80q is not a cron line: %.120v", text, why).
			WithHint(`write minute, hour, day, month and weekday (0 to 7, from Sunday), like "30 2 * * mon-fri"`)
	}
	if strings.Contains(text, "=") {
		return wrong("its zone goes under timeZone")
	}
	parsed, err := cron.ParseStandard(sundayFirst(text))
	if err != nil {
		return wrong(err)
	}
	spec, ok := parsed.(*cron.SpecSchedule)
	if !ok {
		return wrong("it names no time of day")
	}
	// The search goes five years on, so from any year it finds a 29 February.
	if spec.Location = time.UTC; spec.Minute == 0 || spec.Hour == 0 || spec.Next(time.Unix(0, 0)).IsZero() {
		return wrong("that time never comes")
	}
	return Line{text, spec}, nil
}

var weekdays = []string{"sun", "mon", "tue", "wed", "thu", "fri", "sat"}

// sundayFirst rewrites the weekdays that end on Sunday, which crontab takes and the library does not.
func sundayFirst(line string) string {
	start := strings.LastIndex(line, " ") + 1
	days := strings.Split(line[start:], ",")
	for i, day := range days {
		span, step, stepped := strings.Cut(strings.ToLower(day), "/")
		switch from, to, _ := strings.Cut(span, "-"); {
		case span == "7", span == "7-7":
			days[i] = "0"
		case to == "7", to == "sun" && from != "sun" && from != "0":
			if days[i] = from + "-6"; stepped {
				days[i] += "/" + step
			}
			first, _ := strconv.Atoi(from) // the library refuses what is neither a number nor a name
			first = max(first, slices.Index(weekdays, from))
			if every, _ := strconv.Atoi(step); !stepped || every > 0 && (7-first)%every == 0 {
				days[i] += ",0"
			}
		}
	}
	return line[:start] + strings.Join(days, ",")
}

// ParseZone takes a name from the IANA database.
func ParseZone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	if err != nil || name == "" || zone == time.Local { // which would change with the machine
		return nil, swarm.Errorf(swarm.Invalid, "%.80q is not a time zone", name).WithHint("write it like Europe/Berlin or UTC")
	}
	return zone, nil
}

// A Timetable is a cron line in a zone.
type Timetable struct {
	Line Line
	Zone *time.Location
}

func (t Timetable) String() string { return t.Line.text + " " + t.Zone.String() }

// Next returns the first time after the given one, or zero if there is none in five years.
//
// A time of day that the clocks skip comes as they change, and one that they repeat
// comes only the first time. But a line for every hour keeps its pace through both.
func (t Timetable) Next(after time.Time) time.Time {
	after, spec := after.UTC(), t.Line.spec
	if spec.Hour&allHours == allHours {
		for at := after.Truncate(time.Minute).Add(time.Minute); at.Sub(after) <= longestShift; at = at.Add(time.Minute) {
			if wall := t.wall(at); spec.Minute&(1<<wall.Minute()) != 0 && spec.Next(wall.Add(-time.Second)).Equal(wall) {
				return at
			}
		}
	}
	for wall := spec.Next(t.wall(after)); !wall.IsZero(); wall = spec.Next(wall) {
		if at := t.reaches(wall); at.After(after) {
			return at
		}
	}
	return time.Time{}
}

// wall returns what the zone's clocks show at an instant.
func (t Timetable) wall(at time.Time) time.Time { return at.Add(t.offset(at)) }

func (t Timetable) offset(at time.Time) time.Duration {
	_, seconds := at.In(t.Zone).Zone()
	return time.Duration(seconds) * time.Second
}

// reaches returns the first instant at which the zone's clocks show that time or
// a later one. Around a change, time.Date does not promise which it picks.
func (t Timetable) reaches(wall time.Time) time.Time {
	at := wall.Add(-max(t.offset(wall.AddDate(0, 0, -1)), t.offset(wall.AddDate(0, 0, 1))))
	for t.wall(at).Before(wall) {
		at = at.Add(time.Minute)
	}
	return at
}
