/** One view of an `AtomViewer`. Python decides what is drawn, and 3Dmol.js draws it. */

import type { AnyModel, RenderProps } from "@anywidget/types";
import { type AtomSpec, createViewer, type GLModel, type GLViewer } from "3dmol";

type Vector = [number, number, number];
type Scene = {
  /** For each atom, three bytes of red, green and blue, and a float32 radius in nm. */
  colours: DataView;
  radii: DataView;
  /** Pairs of uint32 indices. */
  bonds: DataView;
  box: [Vector, Vector, Vector] | null;
  marked: number | null;
  /** Changes when the camera should start afresh. */
  framing: number;
};
/** A frame is three float32 coordinates in nm for each atom. */
type Traits = { scene: Scene; frame: DataView };

/** 3Dmol.js works in ångströms. */
const PER_NM = 10;
const STICK_RADIUS = 0.13;
/** In ångströms. A longer bond has one end on the other side of the box. */
const LONGEST_BOND = 4;
const MARK_COLOUR = "#e6007e";
/** Renderers that use no GPU. Smooth edges would cost them three quarters of the frame rate. */
const SOFTWARE = /SwiftShader|llvmpipe|Basic Render/;

class Stage {
  private readonly viewer: GLViewer;
  private molecule: GLModel | undefined;
  private atoms: AtomSpec[] = [];
  private scene: Scene | undefined;
  private home: number[] = [];
  private request: number | undefined;
  private frames = 0;

  constructor(
    private readonly model: AnyModel<Traits>,
    private readonly root: HTMLElement,
    antialias: boolean,
  ) {
    root.classList.add("oclnb-stage");
    root.style.position = "relative";
    root.title = "Drag to turn, scroll to zoom, double-click to reset";
    this.viewer = createViewer(root, { backgroundAlpha: 0, disableFog: true, antialias });
    root.addEventListener("dblclick", () => this.viewer.setView(this.home));
    model.on("change", () => this.drawSoon());
    this.drawSoon();
  }

  close(): void {
    if (this.request !== undefined) cancelAnimationFrame(this.request);
    this.viewer.clear();
  }

  /** Frames that come faster than the browser draws them are skipped, so none is ever late. */
  private drawSoon(): void {
    this.request ??= requestAnimationFrame(() => {
      this.request = undefined;
      this.draw();
    });
  }

  private draw(): void {
    const [before, scene] = [this.scene, this.model.get("scene")];
    if (scene !== before) this.build(scene);
    this.place(this.model.get("frame"), scene);
    const marked = scene.marked === null ? undefined : this.atoms[scene.marked];
    if (marked || scene !== before) this.viewer.removeAllShapes().removeAllLabels();
    // Only now, since the camera would take in the old mark too, wherever that lies.
    if (scene.framing !== before?.framing) this.frameAll();
    if (marked) this.mark(marked);
    this.viewer.render();
    this.root.dataset.frames = String(++this.frames);
  }

  private build(scene: Scene): void {
    const atoms = Array.from({ length: scene.radii.byteLength / 4 }, (_, n) => {
      const color = (scene.colours.getUint16(3 * n) << 8) | scene.colours.getUint8(3 * n + 2);
      const radius = PER_NM * scene.radii.getFloat32(4 * n, true);
      const style = { sphere: { radius, color }, stick: { radius: STICK_RADIUS, color } };
      return { elem: "C", x: 0, y: 0, z: 0, color, style };
    });
    this.viewer.removeAllModels();
    this.molecule = this.viewer.addModel();
    this.molecule.addAtoms(atoms);
    this.atoms = this.molecule.selectedAtoms({});
    if (scene.box) this.outline(scene.box);
    this.scene = scene;
  }

  private place(frame: DataView, scene: Scene): void {
    this.atoms.forEach((atom, n) => {
      atom.x = PER_NM * frame.getFloat32(12 * n, true);
      atom.y = PER_NM * frame.getFloat32(12 * n + 4, true);
      atom.z = PER_NM * frame.getFloat32(12 * n + 8, true);
      [atom.bonds, atom.bondOrder] = [[], []];
    });
    for (let offset = 0; offset < scene.bonds.byteLength; offset += 8) {
      const [i, j] = [scene.bonds.getUint32(offset, true), scene.bonds.getUint32(offset + 4, true)];
      const [a, b] = [this.atoms[i], this.atoms[j]];
      if (a && b && distance(a, b) < LONGEST_BOND) {
        bond(a, j);
        bond(b, i);
      }
    }
    // Adding no style changes nothing, but makes the library build its geometry again.
    this.molecule?.setStyle({}, {}, true);
  }

  /** The box is a molecule of eight atoms. Bit n of a corner's number adds box vector n. */
  private outline(box: [Vector, Vector, Vector]): void {
    const corners = Array.from({ length: 8 }, (_, index) => {
      const along = (axis: 0 | 1 | 2) =>
        box.reduce((sum, vector, n) => sum + ((index >> n) & 1) * vector[axis] * PER_NM, 0);
      const edges = { bonds: [index ^ 1, index ^ 2, index ^ 4], bondOrder: [1, 1, 1] };
      const style = { line: { color: "#8a939c" } };
      return { elem: "C", index, x: along(0), y: along(1), z: along(2), ...edges, style };
    });
    this.viewer.addModel().addAtoms(corners);
  }

  private frameAll(): void {
    this.viewer.setView([0, 0, 0, 0, 0, 0, 0, 1]);
    this.viewer.zoomTo().rotate(-20, "y").rotate(15, "x").zoom(1.1);
    this.home = this.viewer.getView();
  }

  private mark(atom: AtomSpec): void {
    const position = { x: atom.x ?? 0, y: atom.y ?? 0, z: atom.z ?? 0 };
    this.viewer.addSphere({ center: position, radius: 1.5, color: MARK_COLOUR, opacity: 0.6 });
    const look = { backgroundColor: MARK_COLOUR, fontColor: "white", fontSize: 13, inFront: true };
    this.viewer.addLabel("worst", { position, ...look }, undefined, true);
  }
}

function distance(a: AtomSpec, b: AtomSpec): number {
  return Math.hypot((a.x ?? 0) - (b.x ?? 0), (a.y ?? 0) - (b.y ?? 0), (a.z ?? 0) - (b.z ?? 0));
}

function bond(atom: AtomSpec, partner: number): void {
  atom.bonds?.push(partner);
  atom.bondOrder?.push(1);
}

/** The name of what draws WebGL in this browser, or null if nothing does. */
function renderer(): string | null {
  const context = new OffscreenCanvas(1, 1).getContext("webgl2");
  if (!context) return null;
  const names = context.getExtension("WEBGL_debug_renderer_info");
  const name = String(context.getParameter(names?.UNMASKED_RENDERER_WEBGL ?? context.RENDERER));
  context.getExtension("WEBGL_lose_context")?.loseContext(); // A page may hold only a few.
  return name;
}

function render({ model, el }: RenderProps<Traits>) {
  const name = renderer();
  if (name === null) {
    model.send({ fault: "this browser offers no WebGL" });
    return;
  }
  const stage = new Stage(model, el, !SOFTWARE.test(name));
  return () => stage.close();
}

export default { render };
