/** The only script that travels with every widget. It hands over to the widget's shared bundle. */

import type { AnyModel, Render, RenderProps } from "@anywidget/types";

type Files = { script: string; style_sheet: string };
type Bundle = AnyModel<Files> & {
  /** Kept on the bundle's model, since each widget gets a copy of this module. */
  loading?: Promise<Render>;
};

async function load(bundle: Bundle): Promise<Render> {
  const style = document.createElement("style");
  style.textContent = bundle.get("style_sheet");
  document.head.append(style);
  const url = URL.createObjectURL(new Blob([bundle.get("script")], { type: "text/javascript" }));
  try {
    return (await import(url)).default.render;
  } finally {
    URL.revokeObjectURL(url);
  }
}

async function render(props: RenderProps) {
  const id = props.model.get("_bundle").replace("IPY_MODEL_", "");
  const bundle: Bundle = await props.model.widget_manager.get_model<Files>(id);
  bundle.loading ??= load(bundle);
  return (await bundle.loading)(props);
}

export default { render };
