// What the drawing shows at one moment of an episode, or of the whole of it.

const WHOLE = "";
const startOf = (stage) => `start-${stage + 1}`;

// Each start of a stage and each step, in order. `key` names it in the address.
function momentsOf(played) {
  return played.stages.flatMap((stage, at) =>
    [null, ...stage.steps].map((step, place) => ({
      key: step ? String(step.number) : startOf(at),
      stage: at,
      step,
      links: played.links[at][place],
      wrong: (step ?? stage).wrong,
    })),
  );
}

// With their numbers. In a chain they are those that were really injected, and a number is a stage's.
function faultsAt(task, played, now) {
  if (!task.is_chain) return task.stages[0].faults.map((fault, at) => [at + 1, fault]);
  // A stage inherits the faults of those before it, as far back as the last that ended correct.
  const isThere = (at) =>
    !now || at === now.stage || (at < now.stage && !played.isolated && played.stages.slice(at, now.stage).every((stage) => !stage.correct));
  return played.stages.map((stage, at) => [at + 1, isThere(at) && task.stages[at]?.faults[stage.fault]]).filter(([, fault]) => fault);
}

// A link that has several marks takes the gravest.
function linkMarks(moments, now) {
  const kinds = now ? ["restored", "dead", "cut"] : ["dead", "cut"];
  return new Map(kinds.flatMap((kind) => (now ? [now] : moments).flatMap(({ links }) => links[kind].map((name) => [name, kind]))));
}

// `now` is one of `moments`, or nothing for the whole episode.
function sceneAt(task, played, moments, now) {
  const past = now ? moments.slice(0, moments.indexOf(now) + 1).filter(({ stage }) => stage === now.stage) : moments;
  const steps = past.map(({ step }) => step).filter(Boolean);
  // The record has no addresses, so these are the plan's. A request's count from its first step.
  const requests = task.stages.slice(0, now ? now.stage + Boolean(now.step) : played.stages.length);
  const planned = new Map([task.machines, ...requests.map((stage) => stage.readdressed)].flat().map((each) => [each.name, each]));
  const recent = requests.slice(now?.stage ?? 0).flatMap((stage) => stage.readdressed);
  const faults = faultsAt(task, played, now);
  return {
    machines: [...planned.values()],
    readdressed: new Set(recent.map(({ name }) => name)),
    faultsOn: (name) => faults.filter(([, fault]) => [...fault.machines, ...fault.cables].includes(name)).map(([number]) => number),
    links: linkMarks(moments, now),
    visited: new Set(steps.flatMap((step) => step.visited)),
    harmful: new Set(steps.flatMap((step) => step.harmed_from)),
    current: new Set(now?.step?.visited),
  };
}
