const PATHS = {
  clock: "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 0 0 0-12.5M8 4.5V8l2.5 1.5",
  chevron: "M4 6l4 4l4-4",
  up: "M4 10l4-4l4 4",
  terminal: "M2 3h12v10H2zM4.5 6l2 2l-2 2M8.5 10h3",
  waterfall: "M2 3.5h5M5 8h6M9 12.5h5",
  dollar: "M8 1.5v13M11 4.5C10 2.8 5 2.8 5 5.6c0 3 6 1.6 6 4.8c0 2.8-5 2.8-6.2 1",
  follow: "M8 2v8M4.5 7L8 10.5L11.5 7M3.5 13.5h9",
  copy: "M5.5 5.5h8v8h-8zM10.5 3V2.5h-8v8H3",
  plus: "M3.5 8h9M8 3.5v9",
  minus: "M3.5 8h9",
  fit: "M2.5 4v8M13.5 4v8M5 8h6",
  close: "M4 4l8 8M12 4l-8 8",
};

/** A button that shows an icon, and its `text` where there is room. */
export function IconButton(props: {
  icon: keyof typeof PATHS;
  label: string;
  text?: string;
  pressed?: boolean;
  expanded?: boolean;
  disabled?: boolean;
  onClick: () => void;
}) {
  return (
    <button
      type="button"
      class="icon-button"
      title={props.label}
      aria-label={props.label}
      aria-pressed={props.pressed}
      aria-expanded={props.expanded}
      disabled={props.disabled}
      onClick={props.onClick}
    >
      <svg viewBox="0 0 16 16" aria-hidden="true">
        <path d={PATHS[props.icon]} />
      </svg>
      {props.text && <span>{props.text}</span>}
    </button>
  );
}
