package kube

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/overstory-swarm/overstory/fleet/internal/link"
	"github.com/overstory-swarm/overstory/fleet/internal/sandbox"
)

const (
	fleetLabel   = "overstory.fleet"
	sandboxLabel = "overstory.sandbox"
	// swarmNote is a label too, for people, wherever a swarm's id can be one.
	swarmNote = "overstory.swarm"
	// notePrefix, before the name of a service's container, holds the service's own; before that of a file, its text.
	notePrefix = "overstory."
	// lostNote names the container of the service whose end was the cause of a stop.
	lostNote = "overstory.lost"
)

const (
	installer = "install"
	runner    = "runner"
	binDir    = "/ov/bin"

	agentUID = 1000
	// serviceUID is the user of the stock images of Postgres, MySQL, MongoDB and Redis.
	// Since it is not the agent's, a service sees none of the runner's files or variables.
	serviceUID = 999

	// defaultMemory and defaultCPUs are limits that fit an agent CLI beside a compiler.
	defaultMemory = 4 << 30
	defaultCPUs   = 2
	// usualMemory and usualCPUs are requests that fit an agent CLI that waits for its model.
	usualMemory = 512 << 20
	usualCPUs   = 0.1
	// saveSeconds is how long a runner whose pod is evicted has to save its work.
	saveSeconds = 60
)

// A template is what all of a fleet's pods have in common.
type template struct {
	opts        sandbox.Options
	runnerImage string
	prefix      string // of their names, which two fleets do not share
}

func newTemplate(opts sandbox.Options, runnerImage string) template {
	fleet := sha256.Sum256([]byte(opts.FleetID))
	return template{opts, runnerImage, fmt.Sprintf("ov-%x-", fleet[:4])}
}

func (t template) name(id string) string { return t.prefix + id }

// pod describes a sandbox's. The runner's container is its first.
func (t template) pod(spec sandbox.Spec) *corev1.Pod {
	inside := sandbox.Paths{Link: link.TLSScheme + t.opts.LinkAddress, Work: "/work", Home: sandbox.ImageHome, Plugins: "/ov/plugins"}
	resources := resourcesOf(spec.Memory, spec.CPUs, spec.Placement)
	pod := t.bare(spec.ID, spec.Placement)
	pod.Annotations[swarmNote] = spec.SwarmID
	if len(validation.IsValidLabelValue(spec.SwarmID)) == 0 {
		pod.Labels[swarmNote] = spec.SwarmID
	}
	// No image knows the uid.
	agent := sandbox.User{UID: agentUID, GID: agentUID}
	accounts := filesOf(pod, "accounts", map[string]string{"passwd": agent.Passwd(), "group": agent.Group()})
	pod.Spec.Volumes = []corev1.Volume{accounts, scratch("plugins", 0), scratch("work", spec.Disk), scratch("home", spec.Disk), scratch("tmp", spec.Disk)}

	run := confined(runner, cmp.Or(spec.Image, t.runnerImage), resources)
	run.Command, run.Args, run.WorkingDir = []string{"ov"}, inside.Args(), inside.Work
	run.Env = variables(map[string]string{"HOME": inside.Home, sandbox.SecretEnv: spec.Secret, sandbox.LinkCertEnv: t.opts.LinkCert})
	run.VolumeMounts = []corev1.VolumeMount{
		{Name: "work", MountPath: inside.Work},
		{Name: "home", MountPath: inside.Home},
		{Name: "plugins", MountPath: inside.Plugins},
		{Name: "tmp", MountPath: "/tmp"},
		{Name: "accounts", SubPath: "passwd", MountPath: "/etc/passwd", ReadOnly: true},
		{Name: "accounts", SubPath: "group", MountPath: "/etc/group", ReadOnly: true},
	}
	// The runner's own image needs no copy, which saves the second that a kubelet takes to notice an init container's end.
	if run.Image != t.runnerImage {
		install := confined(installer, t.runnerImage, resources)
		install.Command = []string{"ov", "runner", "--install", binDir}
		install.VolumeMounts = []corev1.VolumeMount{{Name: "ov", MountPath: binDir}}
		pod.Spec.InitContainers = []corev1.Container{install}
		pod.Spec.Volumes = append(pod.Spec.Volumes, scratch("ov", 0))
		run.Command = []string{path.Join(binDir, "ov")}
		run.VolumeMounts = append(run.VolumeMounts, corev1.VolumeMount{Name: "ov", MountPath: binDir, ReadOnly: true})
	}
	pod.Spec.Containers = []corev1.Container{run}

	for i, service := range spec.Services {
		// Not every name of a service can be a container's.
		c := confined(fmt.Sprint("service-", i+1), service.Image, resourcesOf(service.Memory, spec.CPUs, sandbox.Placement{}))
		pod.Annotations[notePrefix+c.Name] = service.Name
		c.Env = variables(service.Env)
		for _, arg := range service.Command {
			c.Args = append(c.Args, literal(arg))
		}
		// Stock images write all over their root.
		c.SecurityContext.ReadOnlyRootFilesystem = nil
		c.SecurityContext.RunAsUser, c.SecurityContext.RunAsGroup = new(int64(serviceUID)), new(int64(serviceUID))
		pod.Spec.Containers = append(pod.Spec.Containers, c)
	}
	return pod
}

// bare returns a pod with no containers yet, which the Pod Security level "restricted" admits.
func (t template) bare(id string, at sandbox.Placement) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name:        t.name(id),
			Labels:      map[string]string{fleetLabel: t.opts.FleetID, sandboxLabel: id},
			Annotations: map[string]string{},
		},
		Spec: corev1.PodSpec{
			Hostname:                      "sandbox",
			RestartPolicy:                 corev1.RestartPolicyNever,
			TerminationGracePeriodSeconds: new(int64(saveSeconds)),
			AutomountServiceAccountToken:  new(false),
			EnableServiceLinks:            new(false),
			ShareProcessNamespace:         new(true), // so that the pod's first process reaps orphans
			NodeSelector:                  at.NodeSelector,
			SecurityContext: &corev1.PodSecurityContext{
				RunAsNonRoot: new(true), RunAsUser: new(int64(agentUID)), RunAsGroup: new(int64(agentUID)),
				SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			},
		},
	}
	if at.RuntimeClass != "" {
		pod.Spec.RuntimeClassName = &at.RuntimeClass
	}
	for _, name := range at.PullSecrets {
		pod.Spec.ImagePullSecrets = append(pod.Spec.ImagePullSecrets, corev1.LocalObjectReference{Name: name})
	}
	for _, given := range at.Tolerations {
		toleration := corev1.Toleration{Key: given.Key, Operator: corev1.TolerationOperator(given.Operator), Value: given.Value, Effect: corev1.TaintEffect(given.Effect)}
		if given.Seconds > 0 {
			toleration.TolerationSeconds = &given.Seconds
		}
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, toleration)
	}
	return pod
}

func confined(name, image string, resources corev1.ResourceRequirements) corev1.Container {
	return corev1.Container{
		Name: name, Image: image, Resources: resources,
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		SecurityContext: &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false),
			ReadOnlyRootFilesystem:   new(true),
			Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		},
	}
}

func resourcesOf(memory int64, cpus float64, at sandbox.Placement) corev1.ResourceRequirements {
	list := func(memory int64, cpus float64) corev1.ResourceList {
		return corev1.ResourceList{
			corev1.ResourceMemory: *resource.NewQuantity(memory, resource.BinarySI),
			corev1.ResourceCPU:    *resource.NewMilliQuantity(max(1, int64(cpus*1000)), resource.DecimalSI),
		}
	}
	memory, cpus = cmp.Or(memory, defaultMemory), cmp.Or(cpus, defaultCPUs)
	return corev1.ResourceRequirements{
		Limits:   list(memory, cpus),
		Requests: list(min(memory, cmp.Or(at.Memory, usualMemory)), min(cpus, cmp.Or(at.CPUs, usualCPUs))),
	}
}

// scratch returns a volume that goes with its pod, which is evicted if it holds more than a limit that is not 0.
func scratch(name string, limit int64) corev1.Volume {
	dir := &corev1.EmptyDirVolumeSource{}
	if limit > 0 {
		dir.SizeLimit = resource.NewQuantity(limit, resource.BinarySI)
	}
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{EmptyDir: dir}}
}

// filesOf returns a volume of small files, whose texts it keeps in the pod's own annotations.
func filesOf(pod *corev1.Pod, volume string, texts map[string]string) corev1.Volume {
	files := &corev1.DownwardAPIVolumeSource{}
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		pod.Annotations[notePrefix+name] = texts[name]
		field := &corev1.ObjectFieldSelector{FieldPath: "metadata.annotations['" + notePrefix + name + "']"}
		files.Items = append(files.Items, corev1.DownwardAPIVolumeFile{Path: name, FieldRef: field})
	}
	return corev1.Volume{Name: volume, VolumeSource: corev1.VolumeSource{DownwardAPI: files}}
}

func variables(env map[string]string) (list []corev1.EnvVar) {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		list = append(list, corev1.EnvVar{Name: name, Value: literal(env[name])})
	}
	return list
}

// literal keeps the kubelet from expanding $(NAME) and $$ in a text.
func literal(text string) string { return strings.ReplaceAll(text, "$", "$$") }
