
// The profile's stacks, and the boxes that a flame graph makes of them.

const INLINE_FLAG = 8;

// Reads the numbers that flame_html.c writes: five bits to a character, low digits first.
function numberReader(text) {
  const LAST_DIGIT_BASE = 62;
  const RADIX = 32;
  let at = 0;
  return () => {
    let number = 0;
    for (let scale = 1; ; scale *= RADIX) {
      const digit = text.charCodeAt(at++) - LAST_DIGIT_BASE;
      if (!(digit >= RADIX)) return number + digit * scale;
      number += (digit - RADIX) * scale;
    }
  };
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
    this.source = new Uint8Array(count);
    this.firstChild = new Int32Array(count);
    this.nextSibling = new Int32Array(count);
    this.totals = profile.units.map(() => new Float64Array(count));
    this.readNodes(numberReader(text));
    this.wholes = this.totals.map((totals) => totals[0]);
  }

  readNodes(next) {
    const { parent, label, source, firstChild, nextSibling, totals } = this;
    for (let node = 1; node < this.count; node++) {
      const above = (parent[node] = node - next());
      label[node] = next();
      source[node] = next();
      for (let side = 0; side < totals.length; side++) {
        totals[side][node] = next();
        if (above === 0) totals[side][0] += totals[side][node];
      }
      nextSibling[node] = firstChild[above];
      firstChild[above] = node;
    }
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

  // The weights of the stacks that hold any of the labels, each stack counted once.
  weightsHolding(isWanted) {
    const isCovered = new Uint8Array(this.count);
    const weights = this.totals.map(() => 0);
    for (let node = 1; node < this.count; node++) {
      isCovered[node] = isCovered[this.parent[node]];
      if (isCovered[node] || !isWanted[this.label[node]]) continue;
      isCovered[node] = 1;
      this.totals.forEach((totals, side) => (weights[side] += totals[node]));
    }
    return weights;
  }

  rootBox(inverted) {
    const root = new Box(this, null, this.labels[0], inverted);
    root.weights = this.wholes;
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
      const source = this.stacks.source[node] & ~INLINE_FLAG;
      weights.set(source, (weights.get(source) ?? 0) + this.weightOfMember(index, 0));
    });
    this.knownSources = [...weights].filter(([, weight]) => weight > 0).sort((a, b) => b[1] - a[1]);
    return this.knownSources;
  }

  get isInline() {
    return this.nodes.every((node) => this.stacks.source[node] & INLINE_FLAG);
  }
}
