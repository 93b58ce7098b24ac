// Paper has another width than the screen and nothing to click, so a view is drawn again for it.

export const PRINT_WIDTH = 690; // pixels; A4 and Letter both have room for it within the margins of print.css
export let printing = false;

export function redrawForPrint(draw) {
  for (const event of ["beforeprint", "afterprint"]) {
    addEventListener(event, () => {
      printing = event === "beforeprint";
      draw();
    });
  }
}
