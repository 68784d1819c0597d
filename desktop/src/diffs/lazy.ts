// The diff viewer, which is loaded when the first diff is opened.

import { defineAsyncComponent } from 'vue'

export const DiffLines = defineAsyncComponent(() => import('./DiffLines.vue'))
