// Opens the compressed blocks that blocks.py wrote, each only when it is needed.

async function unpack(name) {
  const packed = atob(byId(`block-${name}`).textContent);
  const bytes = new Uint8Array(packed.length);
  for (let at = 0; at < packed.length; at++) bytes[at] = packed.charCodeAt(at);
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"))).json();
}

const index = await unpack("index");
index.episodes.forEach((episode, place) => (episode.place = place));
const hasCohorts = Boolean(byId("filters").elements.cohort);

async function itemOf(name, place) {
  const ends = index.ends[name];
  const block = ends.findIndex((end) => place < end);
  return (await unpack(`${name}-${block}`))[place - (ends[block - 1] ?? 0)];
}

async function allOf(name) {
  return (await Promise.all(index.ends[name].map((_, block) => unpack(`${name}-${block}`)))).flat();
}
