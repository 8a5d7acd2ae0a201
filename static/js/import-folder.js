// Zips the files of a folder that an import may use. Of the others, the zip holds only the names.
// The patterns come from agentsettings/common/checkouts.py, which then makes the exact choice.

const MOST_ENTRIES = 65_000;

const pathOf = (file) => file.webkitRelativePath;
const folderOf = (path) => path.slice(0, Math.max(0, path.lastIndexOf("/")));
const pattern = (source) => new RegExp(source, "i");

export async function zipOf(all, choosing) {
  const [tooling, secret] = [choosing.tooling.replace(/\$$/, "/"), choosing.secret].map(pattern);
  const unsent = {};
  const files = [];
  for (const file of all) {
    const found = tooling.exec(pathOf(file));
    if (found) unsent[`${pathOf(file).slice(0, found.index + found[0].length)}-`] = 0;
    else if (secret.test(pathOf(file)) || file.size > choosing.largest) unsent[pathOf(file)] = file.size;
    else files.push(file);
  }
  const wanted = await wantedAmong(files, all, choosing);
  for (const file of files) if (!wanted.has(file)) unsent[pathOf(file)] = file.size;
  if (wanted.size > MOST_ENTRIES) throw new Error("That is too many files.");
  const entries = [...wanted].map((file) => [pathOf(file), file]);
  entries.push([choosing.unsent, new Blob([JSON.stringify(unsent)])]);
  return new File(await zipped(entries), choosing.name);
}

async function wantedAmong(files, all, choosing) {
  const isOwned = await ownership(files, all, choosing);
  const candidates = choosing.candidates.map((pair) => pair.map(pattern));
  const prompts = files.filter((file) => /^system\.(md|template)$/i.test(file.name));
  const prompted = new Set(prompts.map((file) => folderOf(pathOf(file))));
  const besidePrompt = pattern(choosing.besidePrompt);
  const wanted = new Set();
  const naming = [];
  for (const file of files) {
    const path = pathOf(file);
    const isBeside = prompted.has(folderOf(path).replace(/\/memory$/, ""));
    const needs = candidates.filter(([where]) => where.test(`/${path}`));
    if (file.name === ".gitignore" || isOwned(path) || (isBeside && besidePrompt.test(file.name))) {
      wanted.add(file);
    } else if (needs.length) {
      const text = await textOf(file);
      if (needs.some(([, content]) => content.test(text))) naming.push(file);
    }
  }
  // The list grows with the texts that its files include.
  const byName = Map.groupBy(files, (file) => file.name);
  for (const file of naming) {
    wanted.add(file);
    for (const [, path] of (await textOf(file)).matchAll(new RegExp(choosing.reference, "g"))) {
      const name = path.split("/").pop();
      naming.push(...(byName.get(name) ?? []));
      byName.delete(name);
    }
  }
  return wanted;
}

/** Whether a path is in a folder that is imported whole. A repository's skill has only some. */
async function ownership(files, all, choosing) {
  const [main, usual] = [choosing.ownsFolder, choosing.usualInASkill].map(pattern);
  const marker = new RegExp(`^([^/]*)/(\\.git|${choosing.notATopSkills})(/|$)`);
  const repositories = new Set(all.map((file) => marker.exec(pathOf(file))?.[1]));
  const owners = new Map();
  for (const file of files.filter((each) => main.test(each.name))) {
    const folder = folderOf(pathOf(file));
    const isPicky = repositories.has(folder) && /\.md$/i.test(file.name);
    const text = isPicky ? await textOf(file) : "";
    const isMentioned = (name) => text.includes(name.includes(".") ? name : `${name}/`);
    owners.set(folder, (name) => !isPicky || usual.test(name) || isMentioned(name));
  }
  return (path) => {
    for (let folder = folderOf(path); folder; folder = folderOf(folder)) {
      if (owners.get(folder)?.(path.slice(folder.length + 1).split("/")[0])) return true;
    }
    return false;
  };
}

const textOf = async (file) => (await file.text()).replaceAll("\0", "");

/** A gzip stream is a header of 10 bytes, the deflated data that a zip holds, and its CRC-32. */
async function zipped(entries) {
  const [body, directory] = [[], []];
  let [offset, directorySize] = [0, 0];
  for (const [path, blob] of entries) {
    const stream = blob.stream().pipeThrough(new CompressionStream("gzip"));
    const gzip = await new Response(stream).arrayBuffer();
    const data = gzip.slice(10, -8);
    const crc = new DataView(gzip).getUint32(gzip.byteLength - 8, true);
    const name = new TextEncoder().encode(path);
    // Version 2.0, UTF-8 names, Deflate, no time or date.
    const about = [20, 0x800, 8, 0, 0, ...[crc, data.byteLength, blob.size].flatMap(long)];
    body.push(shorts(0x4b50, 0x0403, ...about, name.length, 0), name, data);
    const place = [name.length, 0, 0, 0, 0, 0, 0, ...long(offset)];
    directory.push(shorts(0x4b50, 0x0201, 20, ...about, ...place), name);
    offset += 30 + name.length + data.byteLength;
    directorySize += 46 + name.length;
  }
  const counts = [0, 0, entries.length, entries.length, ...long(directorySize), ...long(offset), 0];
  return [...body, ...directory, shorts(0x4b50, 0x0605, ...counts)];
}

const long = (number) => [number & 0xffff, number >>> 16];
const shorts = (...numbers) => Uint8Array.from(numbers.flatMap((n) => [n & 0xff, n >> 8]));
