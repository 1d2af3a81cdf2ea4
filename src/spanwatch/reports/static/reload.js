// Keeps an open page up to date. Its tables keep their filters through a reload.
"use strict";

spanwatch.onUpdate(Date.parse(document.querySelector("[data-written]").dataset.written), () => location.reload());
