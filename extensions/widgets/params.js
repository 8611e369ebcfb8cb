// A slider or a box for each of the board's params. A change is sent when the hand lets go.
import { changed, element, setText } from "./parts.js";

const TYPES = { int: "number", float: "number", bool: "checkbox", str: "text", other: "text" };

class Param {
  constructor(parent, { name, kind }, onChange) {
    const box = element(parent, "smlab-param");
    const input = (type, ariaLabel) => Object.assign(element(box, "", "", "input"), { type, ariaLabel });
    element(box, "", name, "span");
    this.slider = TYPES[kind] === "number" ? input("range", name) : null;
    this.field = input(TYPES[kind], this.slider ? `${name} value` : name);
    this.field.required = Boolean(this.slider);
    this.field.onchange = () => {
      const value = kind === "bool" ? this.field.checked : this.slider ? this.field.valueAsNumber : this.field.value;
      if (this.field.reportValidity()) onChange({ name, kind, value });
    };
    if (!this.slider) return;
    this.field.step = kind === "int" ? 1 : "any";
    this.slider.oninput = () => (this.field.value = this.slider.value);
    this.slider.onchange = this.field.onchange;
  }

  paint(param, editable) {
    const { kind, value, low, high } = param;
    if (!changed(this, [param, editable])) return;
    Object.assign(this.field, { value, checked: value === true, disabled: !editable || kind === "other" });
    const step = kind === "int" ? 1 : 10 ** Math.floor(Math.log10((high - low || 1) / 40));
    if (this.slider) Object.assign(this.slider, { min: low, max: high, step, value, disabled: !editable });
  }
}

export class Params {
  constructor(parent, onChange) {
    this.box = element(parent, "smlab-params");
    this.onChange = onChange;
  }

  paint(params, editable, forkable) {
    this.box.hidden = !params.length;
    if (
      changed(
        this,
        params.map(({ name, kind }) => [name, kind]),
      )
    ) {
      this.box.replaceChildren();
      this.controls = params.map((param) => new Param(this.box, param, this.onChange));
      this.hint = element(this.box, "smlab-hint");
    }
    params.forEach((param, place) => this.controls[place].paint(param, editable));
    setText(this.hint, forkable ? "Fork here to change these" : "");
  }
}
