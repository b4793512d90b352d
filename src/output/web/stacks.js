
// The profile's stacks, and the boxes that a flame graph makes of them.

const INLINE_FLAG = 1;
const OUTERMOST_FLAG = 2; // no node above it has its label
const ROLE_SHIFT = 2;
const SOURCE_SHIFT = 4;
const LAST_DIGIT_BASE = 62;
const RADIX = 32;

// By the roles of frame_set.h: native, plumbing, script, and what the interpreter waits for.
const ROLE_SCRIPT = 2;
const SHOWN_ROLES = {
  all: [true, true, true, false],
  mixed: [true, false, true, true],
  script: [false, false, true, true],
  native: [true, true, false, false],
};

// Reads the numbers of packed_number.h: five bits to a character, low digits first.
class NumberReader {
  constructor(text, at = 0) {
    this.text = text;
    this.at = at;
  }

  next() {
    const { text } = this;
    let { at } = this;
    let number = 0;
    for (let scale = 1; ; scale *= RADIX) {
      const digit = text.charCodeAt(at++) - LAST_DIGIT_BASE;
      if (digit >= RADIX) {
        number += (digit - RADIX) * scale;
      } else {
        this.at = at;
        return number + digit * scale;
      }
    }
  }
}

// A tree in columns. A parent's index is below its children's. A diff has two sides, else one.
class Stacks {
  constructor(profile, text) {
    const count = (this.count = profile.nodeCount);
    this.labels = profile.labels.map(([name, kind, library, weights], id) => ({
      id,
      name,
      kind,
      library: kind === "function" ? profile.libraries[library] : undefined,
      weights,
    }));
    this.parent = new Int32Array(count);
    this.label = new Int32Array(count);
    this.traits = new Uint8Array(count);
    this.firstChild = new Int32Array(count);
    this.nextSibling = new Int32Array(count);
    this.totals = profile.units.map(() => new Float64Array(count));
    this.readNodes(new NumberReader(text));
    this.wholes = profile.wholes;
    const labelWeights = this.labels.map(({ weights }) => weights);
    this.asLoaded = { totals: this.totals, wholes: this.wholes, labelWeights, parent: this.parent };
  }

  readNodes(reader) {
    const { parent, label, traits, firstChild, nextSibling, totals } = this;
    for (let node = 1; node < this.count; node++) {
      const above = (parent[node] = node - reader.next());
      label[node] = reader.next();
      traits[node] = reader.next();
      for (let side = 0; side < totals.length; side++) {
        totals[side][node] = reader.next();
        if (above === 0) totals[side][0] += totals[side][node];
      }
      nextSibling[node] = firstChild[above];
      firstChild[above] = node;
    }
  }

  get isDiff() {
    return this.totals.length === 2;
  }

  // Takes the nodes that a --frames set hides out of the tree. Call reweigh afterwards.
  showFrames(set) {
    const { traits, firstChild, nextSibling, labels, label, asLoaded } = this;
    asLoaded.selves ??= this.selves;
    const parent = (this.parent = new Int32Array(this.count));
    const standIn = (this.standIn = new Int32Array(this.count)); // takes over a hidden node's weight
    const hasScript = new Uint8Array(this.count);
    firstChild.fill(0);
    for (let node = 1; node < this.count; node++) {
      const role = (traits[node] >> ROLE_SHIFT) & 3;
      const isFunction = (index) => labels[label[index]].kind === "function";
      let above = asLoaded.parent[node];
      const isFirstScript = role === ROLE_SCRIPT && !hasScript[above];
      hasScript[node] = hasScript[above] || role === ROLE_SCRIPT;
      above = standIn[above];
      while (set === "script" && isFirstScript && isFunction(above)) above = parent[above];
      parent[node] = above;
      standIn[node] = hasScript[node] && isFunction(node) && !SHOWN_ROLES[set][role] ? above : node;
      nextSibling[node] = firstChild[above];
      firstChild[above] = node;
    }
  }

  moveToShown(selves) {
    const moved = new Float64Array(this.count);
    selves.forEach((weight, node) => (moved[this.standIn[node]] += weight));
    return moved;
  }

  // Takes, for each side, the weight that ends in each node. Null brings back the loaded weights.
  reweigh(chosen) {
    const selves = this.standIn ? (chosen ?? this.asLoaded.selves).map((own) => this.moveToShown(own)) : chosen;
    const { totals, wholes, labelWeights } = selves ? this.addUp(selves) : this.asLoaded;
    Object.assign(this, { totals, wholes, knownSelves: selves });
    for (const label of this.labels) label.weights = labelWeights[label.id];
  }

  addUp(selves) {
    const { parent, label, traits, labels } = this;
    const labelWeights = labels.map(() => selves.flatMap(() => [0, 0]));
    const totals = selves.map((own, side) => {
      const sums = own.slice();
      for (let node = this.count - 1; node > 0; node--) {
        if (!sums[node]) continue;
        const frame = labels[label[node]].kind === "state" ? parent[node] : node;
        sums[parent[node]] += sums[node];
        labelWeights[label[frame]][2 * side] += own[node];
        if (traits[node] & OUTERMOST_FLAG) labelWeights[label[node]][2 * side + 1] += sums[node];
      }
      return sums;
    });
    return { totals, wholes: totals.map((sums) => sums[0]), labelWeights };
  }

  // The weight of the stacks that end in each node.
  get selves() {
    this.knownSelves ??= this.totals.map((totals) => {
      const selves = totals.slice();
      for (let node = 1; node < this.count; node++) selves[this.parent[node]] -= totals[node];
      return selves;
    });
    return this.knownSelves;
  }

  fraction(weight, side) {
    return weight / (this.wholes[side] || 1);
  }

  // The width of some weights, from 0 to 1: in a diff, the mean of the two sides' shares.
  share(weights) {
    const sides = this.wholes.filter(Boolean).length || 1;
    return weights.reduce((sum, weight, side) => sum + this.fraction(weight, side), 0) / sides;
  }

  // The change in share from one side of a diff to the other.
  change([before, after]) {
    return this.fraction(after, 1) - this.fraction(before, 0);
  }

  // For each node, whether it or any above it has one of the labels.
  nodesUnder(isWanted) {
    const isUnder = new Uint8Array(this.count);
    for (let node = 1; node < this.count; node++) isUnder[node] = isUnder[this.parent[node]] | isWanted[this.label[node]];
    return isUnder;
  }

  // The weights of the stacks that end in a result of nodesUnder.
  weightsOf(isUnder) {
    return this.totals.map((totals) => {
      let weight = 0;
      for (let node = 1; node < this.count; node++) {
        if (isUnder[node] && !isUnder[this.parent[node]]) weight += totals[node];
      }
      return weight;
    });
  }

  rootBox(inverted) {
    const root = new Box(this, null, this.labels[0], inverted);
    root.weights = this.totals.map((totals) => totals[0]);
    if (!inverted) root.nodes.push(0);
    const selves = inverted ? this.selves : [];
    for (let node = 1; inverted && node < this.count; node++) {
      if (selves[0][node] > 0 || selves.at(-1)[node] > 0) root.leaves.push(node);
    }
    root.share = this.share(root.weights);
    return root;
  }
}

// The nodes that show as one box. Children are made on first use, so the cost follows what is seen.
class Box {
  constructor(stacks, parent, label, inverted) {
    this.stacks = stacks;
    this.parent = parent;
    this.label = label;
    this.inverted = inverted;
    this.depth = parent ? parent.depth + 1 : 0;
    this.isRootless = !inverted && Boolean(parent?.isRootless || this.isTruncation);
    this.nodes = [];
    this.leaves = []; // when inverted: for each node, the leaf whose stack led to it
    this.weights = stacks.totals.map(() => 0);
    this.share = 0;
  }

  get isTruncation() {
    return this.label.kind === "mark" && this.label.name === "[truncated]";
  }

  weightOfMember(index, side) {
    const { stacks } = this;
    return this.inverted ? stacks.selves[side][this.leaves[index]] : stacks.totals[side][this.nodes[index]];
  }

  // Calls visit(node, leaf) for each node that belongs in a child.
  forEachNext(visit) {
    const { parent, firstChild, nextSibling } = this.stacks;
    if (!this.inverted) {
      for (const node of this.nodes) {
        for (let child = firstChild[node]; child; child = nextSibling[child]) visit(child, 0);
      }
      return;
    }
    this.leaves.forEach((leaf, index) => {
      const node = this.parent ? parent[this.nodes[index]] : leaf;
      if (node) visit(node, leaf);
    });
  }

  // In the order of their names, with the truncated stacks last.
  get children() {
    if (this.knownChildren) return this.knownChildren;
    const { stacks } = this;
    const byLabel = new Map();
    this.forEachNext((node, leaf) => {
      const label = stacks.label[node];
      let child = byLabel.get(label);
      if (!child) byLabel.set(label, (child = new Box(stacks, this, stacks.labels[label], this.inverted)));
      child.nodes.push(node);
      if (this.inverted) child.leaves.push(leaf);
      for (let side = 0; side < child.weights.length; side++) {
        child.weights[side] += child.weightOfMember(child.nodes.length - 1, side);
      }
    });
    for (const child of byLabel.values()) child.share = stacks.share(child.weights);
    this.knownChildren = [...byLabel.values()]
      .filter((child) => child.share > 0)
      .sort((a, b) => a.isTruncation - b.isTruncation || (a.label.name < b.label.name ? -1 : 1));
    return this.knownChildren;
  }

  // Pairs of a source's number and its weight, the heaviest first.
  get sources() {
    if (this.knownSources) return this.knownSources;
    const weights = new Map();
    this.nodes.forEach((node, index) => {
      const source = this.stacks.traits[node] >> SOURCE_SHIFT;
      weights.set(source, (weights.get(source) ?? 0) + this.weightOfMember(index, 0));
    });
    this.knownSources = [...weights].filter(([, weight]) => weight > 0).sort((a, b) => b[1] - a[1]);
    return this.knownSources;
  }

  get isInline() {
    return this.nodes.every((node) => this.stacks.traits[node] & INLINE_FLAG);
  }
}
