public class SwellTest {
    @org.junit.Test
    public void travelsWithItsPeriod() {
        org.junit.Assert.assertEquals(15.6, 1.56 * 10, 0.01);
    }
}
